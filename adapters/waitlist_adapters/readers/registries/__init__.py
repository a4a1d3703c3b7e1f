"""The extracts of SRTR and OPTN, and the DeepMASH template."""

from waitlist_adapters.readers.reading import Format
from waitlist_adapters.readers.registries.deepmash import DeepMashFormat
from waitlist_adapters.readers.registries.format import RegistryFormat
from waitlist_adapters.readers.registries.srtr import SRTR
from waitlist_adapters.readers.registries.star import STAR

FORMATS: tuple[Format, ...] = (RegistryFormat(SRTR), RegistryFormat(STAR), DeepMashFormat())
