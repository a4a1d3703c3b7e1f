"""Auditable forecasts of death and transplant for liver-transplant waiting lists.

The public names are listed in `__init__.pyi`. Each loads on first use, so that `import waitlist`
costs a host program nothing.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
