from .api.centre import Centre as Centre
from .bootstrap import connect as connect
from .domain.calculators import child_pugh as child_pugh
from .domain.calculators import meld as meld
from .domain.calculators import meld3 as meld3
from .domain.calculators import meld3_mortality as meld3_mortality
from .domain.calculators import meld3_no_albumin as meld3_no_albumin
from .domain.calculators import meld_na as meld_na
from .domain.candidate import Listing as Listing
from .domain.candidate import Patient as Patient
from .domain.candidate import Update as Update
from .domain.errors import BadInput as BadInput
from .domain.errors import BeyondFollowUp as BeyondFollowUp
from .domain.errors import InvalidValue as InvalidValue
from .domain.errors import MissingExtra as MissingExtra
from .domain.errors import NotFound as NotFound
from .domain.errors import StoreError as StoreError
from .domain.errors import TooFewEvents as TooFewEvents
from .domain.errors import WaitlistError as WaitlistError
from .domain.outcomes import Cause as Cause
from .domain.outcomes import Outcome as Outcome

__version__: str
