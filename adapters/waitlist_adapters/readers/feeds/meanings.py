"""What a report's words mean, by the closed lists and the contract. Anything else is a question."""

import math
import re
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache

import attrs

from waitlist.domain import vocabulary
from waitlist.domain.contract import TableContract
from waitlist.domain.fields import FIELDS, LABS, SI_PER_US_UNIT
from waitlist.domain.questions import Choice
from waitlist.domain.result import Status
from waitlist.domain.vocabulary import OTHER_TEST, Unreadable, word_key
from waitlist_adapters.readers import terminology
from waitlist_adapters.readers.cells import shown
from waitlist_adapters.readers.feeds.reports import TABLE, Fault, Report
from waitlist_adapters.readers.terminology import OTHER_SPECIMEN, SERUM, WHOLE_BLOOD, Test

_LONGEST_VALUE = 200


def choice(label: str, **rules: object) -> Choice:
    """An answer that holds for all of a source's messages."""
    return Choice(label, {"files": {TABLE: rules}})


@attrs.frozen(slots=False)
class Meanings:
    """Each method raises `Fault` where it would have to guess."""

    rules: TableContract
    #: "us" or "si", if the user has said how values with no unit are given.
    units: str | None
    _tests: dict[object, Test | None] = attrs.field(factory=dict, init=False)

    def test(self, report: Report) -> Test | None:
        """What was measured, or None if nothing suggests one of the labs."""
        words = report.loincs, report.local_codes, report.names
        if words not in self._tests:
            self._tests[words] = self._test(report)
        return self._tests[words]

    def _test(self, report: Report) -> Test | None:
        both = " ".join([*report.loincs[:1], *report.names[:1]])
        labels = (both, *report.loincs, *report.local_codes, *report.names)
        if said := self._said("test", labels):
            return Test(OTHER_TEST) if said == OTHER_TEST else _declared_test(said)
        coded = [test for code in report.loincs if (test := terminology.test_coded(code))]
        named = [test for name in report.names if (test := terminology.test_named(name))]
        if coded and {test.name for test in coded} == {OTHER_TEST}:
            return coded[0]
        if any(map(terminology.names_fluid, report.names)):
            return Test(next(iter(coded), Test(OTHER_TEST)).name, OTHER_SPECIMEN)

        known = coded or named
        lab = next((test for test in known if test.name != OTHER_TEST), None)
        label = shown(both)
        if lab is None:
            alike = () if known or report.loincs else map(terminology.resembles_lab, report.names)
            if name := next(filter(None, alike), None):
                raise _test_question(report.names[0], name, f"{label} is not a known test.")
            return next(iter(known), None)
        if len({test.name for test in known}) > 1 or (named and lab.name not in _names(named)):
            why = f"{label} has codes and names of different tests."
            raise _test_question(both, lab.name, why)
        if report.loincs and not coded:
            why = f"{label} has a LOINC code that is not known."
            raise _test_question(report.loincs[0], lab.name, why, nearly_sure=lab.specimen == SERUM)
        if OTHER_SPECIMEN in (test.specimen for test in named):
            return attrs.evolve(lab, specimen=OTHER_SPECIMEN)
        return attrs.evolve(lab, unit=next((test.unit for test in named if test.unit), None))

    def specimen(self, report: Report, test: Test) -> str | None:
        """A fluid counts wherever it is named. One that only the order names must go unopposed."""
        if test.specimen == OTHER_SPECIMEN:
            return OTHER_SPECIMEN
        stated = self._stated_specimen(report, test)
        if stated == OTHER_SPECIMEN:
            return OTHER_SPECIMEN
        blood = test.specimen or stated
        for order in report.orders:
            of_fluid = terminology.names_fluid(order)
            if blood and not of_fluid and terminology.may_name_fluid(order):
                continue  # such as the serum creatinine of a clearance
            if said := self._said("order", [order]):
                if _declared_specimen(said) == OTHER_SPECIMEN:
                    return OTHER_SPECIMEN
            elif of_fluid and not blood:
                return OTHER_SPECIMEN
            elif terminology.may_name_fluid(order):
                why = "names a fluid, but a result of it says that it is of blood."
                why = why if blood else "may hold results of a fluid, and one names no specimen."
                raise _specimen_question("order", order, why)
        return blood

    def status(self, report: Report) -> Status:
        word = self._said("result_status", [report.status]) or report.status
        if word == Status.CONFIRMED:
            return Status.FINAL if report.value else Status.CONFIRMED
        if meant := terminology.result_status(word):
            return Status(meant)
        why = f"{shown(word)} is not the status of a result."
        if not word_key(word):
            raise Fault("status", f"{why} Correct it.")
        usual = (Status.FINAL, Status.CORRECTED, Status.PRELIMINARY, Status.CANCELLED)
        answers = (_translation(s.value, "result_status", report.status, s.value) for s in usual)
        raise Fault("status", why, tuple(answers))

    def quantity(self, report: Report, test: Test) -> tuple[float, float, str | None]:
        """The value in the stored unit, or NaN; its bound; and the unit in which it came."""
        try:
            number, bound, unit = _parts(report.value, report.comparator)
            if math.isnan(number) or test.name == OTHER_TEST:
                return number, bound, None
            stated = (
                u for u in (unit, report.unit, test.unit) if not vocabulary.is_unknown(u or "")
            )
            if unit := next(stated, None) or self._unit_of_bare(test.name, report.value):
                number = round(number / vocabulary.divisor(test.name, unit), 12)
            if not FIELDS[test.name].low <= number <= FIELDS[test.name].high:
                raise Unreadable(f"is outside {FIELDS[test.name].limits}. Correct it.")
        except Unreadable as fault:
            written = " ".join(filter(None, [report.value, report.unit]))
            raise Fault(test.name, f"{shown(written)} {fault}") from None
        return number, bound, unit

    def _unit_of_bare(self, lab: str, value: str) -> str | None:
        if lab not in SI_PER_US_UNIT:
            return None
        units = {"us": FIELDS[lab].unit, "si": vocabulary.OTHER_UNIT[lab]}
        if unit := units.get(self.units or "") or self.rules.unit(lab):
            return unit
        answers = tuple(choice(f"it is in {unit}", units={lab: unit}) for unit in units.values())
        raise Fault(lab, f"{shown(value)} has no unit. Give one, or pass --units.", answers)

    def _stated_specimen(self, report: Report, test: Test) -> str | None:
        if not (given := report.specimens or report.several_specimens):
            return None
        words = [word for word in given if not vocabulary.is_unknown(word)]
        whole, meant = " / ".join(words), set(map(terminology.specimen_of, words)) - {None}
        if report.several_specimens and test.specimen and meant - {OTHER_SPECIMEN}:
            return test.specimen
        if said := self._said("specimen", [whole, *report.specimens]):
            return _declared_specimen(said)
        if OTHER_SPECIMEN in meant and len(meant) > 1:
            raise _specimen_question("specimen", whole, "names both blood and a fluid.")
        if words and not meant:
            sure = bool(test.specimen) and not terminology.may_name_fluid(whole)
            raise _specimen_question("specimen", whole, "is not a known specimen.", of_blood=sure)
        return next((each for each in (OTHER_SPECIMEN, SERUM, WHOLE_BLOOD) if each in meant), None)

    @cached_property
    def _words(self) -> Mapping[str, Mapping[str, str]]:
        return {r: self.rules.words(r) for r in ("test", "specimen", "order", "result_status")}

    def _said(self, role: str, words: Iterable[str]) -> str | None:
        """What the contract reads in place of the first of the words that it has."""
        own = self._words[role]
        return next(filter(None, (own.get(word_key(w)) for w in words)), None) if own else None


def _names(tests: Iterable[Test]) -> set[str]:
    return {test.name for test in tests}


def _declared_test(said: str) -> Test:
    if test := terminology.test_named(said):
        return test
    known = ", ".join([*LABS, OTHER_TEST])
    raise Fault("test", f"the contract reads it as {shown(said)}. Give one of {known}.")


def _declared_specimen(said: str) -> str:
    if specimen := terminology.specimen_of(said):
        return specimen
    raise Fault("specimen", f"the contract reads it as {shown(said)}. Give serum or other.")


def _translation(label: str, role: str, word: str, meant: str) -> Choice:
    return choice(label, values={role: {word: meant}})


def _test_question(word: str, lab: str, why: str, *, nearly_sure: bool = False) -> Fault:
    read = _translation(f"read it as {lab}", "test", word, lab)
    other = _translation("leave it out as another test", "test", word, OTHER_TEST)
    return Fault("test", why, (read, other), read if nearly_sure else None)


def _specimen_question(role: str, word: str, why: str, *, of_blood: bool = False) -> Fault:
    read = _translation("read such results as of blood", role, word, SERUM)
    other = _translation("leave such results out", role, word, OTHER_SPECIMEN)
    return Fault(role, f"{shown(word)} {why}", (read, other), read if of_blood else None)


@lru_cache(maxsize=4096)
def _parts(text: str, comparator: str) -> tuple[float, float, str | None]:
    """The number, the bound and any unit of a value."""
    if len(text) > _LONGEST_VALUE or not re.search(r"\d", text):
        return math.nan, math.nan, None
    remark = re.sub(r"\d", "", text) if text[0].isalpha() else text  # "Hemolyzed 2+"
    if vocabulary.is_no_value(remark):
        return math.nan, math.nan, None
    number, bound, unit = vocabulary.measurement(text)
    return number, vocabulary.bound_of(comparator) if comparator else bound, unit
