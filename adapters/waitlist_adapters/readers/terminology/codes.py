"""The codes of the five labs, and of tests that are easily taken for them."""

from typing import NamedTuple

from waitlist.domain.result import OTHER_SPECIMEN, SERUM, WHOLE_BLOOD
from waitlist.domain.vocabulary import OTHER_TEST


class Test(NamedTuple):
    """A lab or `OTHER_TEST`, with the specimen and unit that its name or code states, if any."""

    name: str
    specimen: str | None = None
    unit: str | None = None


def _coded(*groups: tuple[str, str | None, str]) -> dict[str, Test]:
    return {
        code: Test(name, specimen) for name, specimen, codes in groups for code in codes.split()
    }


#: A code says what was measured. Its unit is not relied on, as laboratories often send a code for
#: mass with a molar value.
_CODES = {
    "loinc": _coded(
        ("bilirubin", SERUM, "1975-2 14631-6 35194-0 77137-8"),
        ("bilirubin", WHOLE_BLOOD, "42719-5 54363-7 59827-6 59828-4 89871-8 89872-6 97770-2"),
        ("creatinine", SERUM, "2160-0 14682-9 35203-9 77140-2 103616-9"),
        ("creatinine", SERUM, "11041-1 11042-9 51619-5 51620-3"),  # before or after dialysis
        ("creatinine", WHOLE_BLOOD, "38483-4 59826-8 21232-4 101475-2"),
        ("inr", SERUM, "6301-6 38875-1 52129-4"),
        ("inr", WHOLE_BLOOD, "34714-6 46418-0"),
        ("sodium", SERUM, "2951-2 77139-4 42570-2"),
        ("sodium", WHOLE_BLOOD, "2947-0 32717-1 39791-9 39792-7 41657-8"),
        ("albumin", SERUM, "1751-7 61151-7 61152-5 2862-1 77148-5 54347-0 62234-0 62235-7"),
        ("albumin", WHOLE_BLOOD, "76631-1"),
        (OTHER_TEST, None, "1968-7 1971-1 14629-0 14630-8 15152-2 15153-0 14338-8 5902-2 1759-0"),
        (OTHER_TEST, OTHER_SPECIMEN, "2161-8 14683-7 2162-6 2164-2 12190-5 2955-3 2950-4"),
        (OTHER_TEST, OTHER_SPECIMEN, "1754-1 14957-5 1747-5 1749-1 9318-7 14959-1 32294-1"),
        (OTHER_TEST, OTHER_SPECIMEN, "1977-8 1978-6 5770-3 1974-5"),
    ),
    "omop": _coded(
        ("bilirubin", SERUM, "3024128 3006140 46235782"),
        ("bilirubin", WHOLE_BLOOD, "3028833 40757494 40762888 40762889 1175183 1175191"),
        ("creatinine", SERUM, "3016723 3020564 46235076"),
        ("creatinine", WHOLE_BLOOD, "3051825 3964702"),
        ("inr", SERUM, "3022217"),
        ("inr", WHOLE_BLOOD, "3032080 3051593"),
        ("sodium", SERUM, "3019550 46235784"),
        ("sodium", WHOLE_BLOOD, "3000285 3038702 3043706"),
        ("albumin", SERUM, "3024561"),
        (OTHER_TEST, None, "3027597 3007359 3017250 3002079"),
    ),
    "mimic": _coded(
        ("bilirubin", SERUM, "50885 53089"),
        ("creatinine", SERUM, "50912 52546"),
        ("creatinine", WHOLE_BLOOD, "52024"),
        ("inr", SERUM, "51237 51675"),
        ("sodium", SERUM, "50983 52623"),
        ("sodium", WHOLE_BLOOD, "50824 52455"),
        ("albumin", SERUM, "50862 53085"),
        (OTHER_TEST, None, "50883 50884 51082 51100 51069"),
    ),
}


def test_coded(code: str, system: str = "loinc") -> Test | None:
    """The test that a code of "loinc", "omop" or "mimic" stands for, if it is a known one."""
    return _CODES[system].get(code.strip().removesuffix(".0"))
