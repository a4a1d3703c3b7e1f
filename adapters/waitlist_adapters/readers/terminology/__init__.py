"""The closed lists of tests, codes, specimens and statuses that tables and feeds share.

A function that gives a meaning gives None for text that it does not know in whole, and the reader
then asks. `resembles_lab`, `is_other_test` and `may_name_fluid` only decide what is worth asking.
"""

from waitlist_adapters.readers.terminology.codes import Test, test_coded
from waitlist_adapters.readers.terminology.labs import is_other_test, resembles_lab, test_named
from waitlist_adapters.readers.terminology.specimens import may_name_fluid, names_fluid, specimen_of
from waitlist_adapters.readers.terminology.statuses import result_status

__all__ = [
    "Test",
    "is_other_test",
    "may_name_fluid",
    "names_fluid",
    "resembles_lab",
    "result_status",
    "specimen_of",
    "test_coded",
    "test_named",
]
