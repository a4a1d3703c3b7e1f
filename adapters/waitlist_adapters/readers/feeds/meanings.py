"""What a report's words mean, by the closed lists and the contract. Anything else is a question."""

import math
import re
from datetime import UTC, datetime, time, tzinfo
from functools import cache, lru_cache
from typing import Any

from waitlist.domain import vocabulary
from waitlist.domain.contract import TableContract
from waitlist.domain.fields import FIELDS, LABS, SI_PER_US_UNIT
from waitlist.domain.moments import SECONDS_PER_DAY
from waitlist.domain.questions import Choice
from waitlist.domain.result import OTHER_SPECIMEN, SERUM, WHOLE_BLOOD, Status
from waitlist.domain.vocabulary import OTHER_TEST, Unreadable, key, word_key
from waitlist_adapters.readers import terminology
from waitlist_adapters.readers.cells import LONGEST_TEXT, shown
from waitlist_adapters.readers.feeds.reports import TABLE, Fault, Report, fault_in_moment, moment
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import OFFSET
from waitlist_adapters.readers.terminology import Test
from waitlist_adapters.readers.zones import zone_named

_NO_VALUE = math.nan, math.nan, None
_OF_A_SPECIMEN = {SERUM: "read such results as of blood", OTHER_SPECIMEN: "leave such results out"}
_STATUSES = {name: name for name in ("final", "corrected", "preliminary", "cancelled")}


def choice(label: str, **rules: object) -> Choice:
    """An answer that holds for all of a source's messages."""
    return Choice(label, {"files": {TABLE: rules}})


class Meanings:
    """Reads by the contract as it now is. A method raises `Fault` where it would have to guess."""

    def __init__(self, reading: Reading) -> None:
        self._reading, contract = reading, reading.contract
        # A unit that the source's tables or typed values are in is not presumed of a message.
        general = TableContract(values=contract.values)
        self._rules = general.overruled_by(contract.files.get(TABLE, TableContract()))
        self._zone = None if contract.zone is None else zone_named(contract.zone)
        self._words = cache(self._rules.words)
        self._test, self._specimen = cache(self._find_test), cache(self._find_specimen)
        self._status = cache(self._find_status)

    def lab_of(self, report: Report) -> str | None:
        """The lab that a report is of, where that is beyond question."""
        try:
            test = self._test(report.loincs, report.local_codes, report.names)
        except Fault:
            return None
        return test.name if test and test.name != OTHER_TEST else None

    def row(self, report: Report) -> dict[str, Any]:
        """As `domain.result` describes. A result that cannot count is never at fault."""
        status, set_aside = self._status(report.status, bool(report.value)), report.set_aside
        if not report.patient_id and status is not Status.CANCELLED:
            set_aside = set_aside or "results whose subject gives no patient identifier"
        counts = not set_aside and status is not Status.CANCELLED
        revises = status in (Status.CORRECTED, Status.CANCELLED, Status.CONFIRMED)
        test = self._measured(report, asks=counts and bool(report.value), revises=revises)
        if test.name == OTHER_TEST:
            set_aside, counts = "", False
        elif status is None and not set_aside:
            why = f"{shown(report.status)} is not the status of a result. Correct it."
            raise _asking("result_status", report.status, why, _STATUSES if report.status else {})
        counts &= test.specimen != OTHER_SPECIMEN
        try:
            value, bound, unit = self._quantity(report, test)
        except Fault:
            if counts and (status is not Status.PRELIMINARY or self._reading.options.preliminary):
                raise
            value, bound, unit = _NO_VALUE
        counts &= not math.isnan(value)

        collected = self._time_of_draw(report, asks=counts)
        times, issued_on = _times(collected, report.issued, report.changed, report.sent, self._zone)
        if revises and report.issued and report.sent:
            times = times | {"changed": _with_tie_broken(times["changed"], self.saved(report.sent))}
        # Only the days are compared, as the clocks of a ward and a laboratory differ a little.
        early = counts and times["date"] and issued_on and issued_on < times["date"]
        if early and not self._believes_draw(times["date"], issued_on):
            set_aside = "results that were drawn after their report"
        reference = report.reference or (report.panel and f"{report.panel}/{test.name}")
        return times | {
            "patient_id": report.patient_id or None,
            "test": OTHER_TEST if set_aside else test.name,
            "specimen": test.specimen,
            "value": value,
            "bound": bound,
            "unit": unit if counts else None,
            "status": (status or Status.FINAL).value,
            "set_aside": set_aside or None,
            "reference": reference or None,
            "version": report.version if re.fullmatch(r"[0-9]{1,15}", report.version) else None,
            "file": report.file,
            "line": report.line,
        }

    def saved(self, when: str) -> float | None:
        """When a message was made, as `changed` has it."""
        return _times("", "", when, when, self._zone)[0]["changed"]

    def _measured(self, report: Report, *, asks: bool, revises: bool) -> Test:
        """The test, with the specimen that all of the report gives it."""
        test = None
        try:
            test = self._test(report.loincs, report.local_codes, report.names)
            if test and test.name != OTHER_TEST and test.specimen != OTHER_SPECIMEN:
                words = report.specimens, report.several_specimens, report.orders, report.noted
                return self._specimen(test, *words)
        except Fault:
            # What withdraws or confirms a result of a panel must name the same test as it did.
            if asks or (revises and not test and not report.reference):
                raise
            return test or Test(OTHER_TEST)
        if not test and (label := _label(report.loincs, report.names)):
            self._reading.problems.unknown_codes[f"test {shown(label)}"] += 1
        return test or Test(OTHER_TEST)

    def _find_test(self, loinc_lines: str, local_codes: str, name_lines: str) -> Test | None:
        """What was measured, or None if nothing suggests one of the labs."""
        loincs, names = loinc_lines.splitlines(), name_lines.splitlines()
        label = _label(loinc_lines, name_lines)
        if said := self._said("test", label, *loincs, *local_codes.splitlines(), *names):
            if test := Test(OTHER_TEST) if said == OTHER_TEST else terminology.test_named(said):
                return test
            choices = ", ".join([*LABS, OTHER_TEST])
            raise Fault("test", f"the contract reads it as {shown(said)}. Give one of {choices}.")
        coded = list(filter(None, map(terminology.test_coded, loincs)))
        named = list(filter(None, map(terminology.test_named, names)))
        if coded and {test.name for test in coded} == {OTHER_TEST}:
            return coded[0]
        if any(map(terminology.names_fluid, names)):
            return Test(coded[0].name if coded else OTHER_TEST, OTHER_SPECIMEN)

        known = coded or named
        lab = next((test for test in known if test.name != OTHER_TEST), None)
        if lab is None:
            alike = () if known or loincs else filter(None, map(terminology.resembles_lab, names))
            for name in alike:
                raise _test_question(names[0], name, f"{shown(label)} is not a known test.")
            return next(iter(known), None)
        by_name = {test.name for test in named or known}
        if len({test.name for test in known}) > 1 or lab.name not in by_name:
            why = f"{shown(label)} has codes and names of different tests."
            raise _test_question(label, lab.name, why)
        if loincs and not coded:
            why = f"{shown(label)} has a LOINC code that is not known."
            raise _test_question(loincs[0], lab.name, why, sure=lab.specimen == SERUM)
        if OTHER_SPECIMEN in (test.specimen for test in named):
            return lab._replace(specimen=OTHER_SPECIMEN)
        return lab._replace(unit=next((test.unit for test in named if test.unit), None))

    def _find_specimen(
        self, test: Test, specimens: str, several: str, orders: str, noted: str
    ) -> Test:
        """A fluid counts wherever it is named. One that only the order names must go unopposed."""
        fluid, stated = test._replace(specimen=OTHER_SPECIMEN), None
        words = [w for w in (specimens or several).splitlines() if not vocabulary.is_unknown(w)]
        whole, meant = " / ".join(words), set(map(terminology.specimen_of, words)) - {None}
        if several and test.specimen and meant - {OTHER_SPECIMEN}:
            stated = test.specimen
        elif said := self._said("specimen", whole, *specimens.splitlines()):
            stated = _declared_specimen(said)
        elif OTHER_SPECIMEN in meant and len(meant) > 1:
            raise _specimen_question("specimen", whole, "names both blood and a fluid.")
        elif meant:
            stated = next(each for each in (OTHER_SPECIMEN, SERUM, WHOLE_BLOOD) if each in meant)
        elif words:
            sure = bool(test.specimen) and not terminology.may_name_fluid(whole)
            raise _specimen_question("specimen", whole, "is not a known specimen.", sure=sure)
        for note in () if stated else noted.splitlines():
            if not (said := self._said("specimen", note)):
                raise _specimen_question("specimen", note, "is in a note, and may be the specimen.")
            stated = OTHER_SPECIMEN if _declared_specimen(said) == OTHER_SPECIMEN else stated
        if stated == OTHER_SPECIMEN:
            return fluid

        blood = test.specimen or stated
        for order in orders.splitlines():
            of_fluid = terminology.names_fluid(order)
            if blood and not of_fluid and terminology.may_name_fluid(order):
                continue  # such as the serum creatinine of a clearance
            said = self._said("order", order)
            if _declared_specimen(said) == OTHER_SPECIMEN if said else of_fluid and not blood:
                return fluid
            if not said and terminology.may_name_fluid(order):
                why = "names a fluid, but a result of it says that it is of blood."
                why = why if blood else "may hold results of a fluid, and one names no specimen."
                raise _specimen_question("order", order, why)
        return test._replace(specimen=blood)

    def _find_status(self, word: str, has_value: bool) -> Status | None:
        word = self._said("result_status", word) or word
        if word == Status.CONFIRMED and not has_value:
            return Status.CONFIRMED
        return Status(meant) if (meant := terminology.result_status(word)) else None

    def _quantity(self, report: Report, test: Test) -> tuple[float, float, str | None]:
        """The value in the stored unit, or NaN; its bound; and the unit in which it came."""
        try:
            number, bound, unit = _parts(report.value, report.comparator, report.unit, test.unit)
            if math.isnan(number) or test.name == OTHER_TEST:
                return number, bound, None
            if unit := unit or self._unit_of_bare(test.name, report.value):
                number = round(number / vocabulary.divisor(test.name, unit), 12)
            if not FIELDS[test.name].low <= number <= FIELDS[test.name].high:
                raise Unreadable(f"is outside {FIELDS[test.name].limits}. Correct it.")
        except Unreadable as fault:
            written = f"{report.value} {report.unit}".strip()
            raise Fault(test.name, f"{shown(written)} {fault}") from None
        return number, bound, unit

    def _unit_of_bare(self, lab: str, value: str) -> str | None:
        if lab not in SI_PER_US_UNIT:
            return None
        units = {"us": FIELDS[lab].unit, "si": vocabulary.OTHER_UNIT[lab]}
        if unit := units.get(self._reading.options.units or "") or self._rules.unit(lab):
            return unit
        answers = tuple(choice(f"it is in {unit}", units={lab: unit}) for unit in units.values())
        raise Fault(lab, f"{shown(value)} has no unit. Give one, or pass --units.", answers)

    def _time_of_draw(self, report: Report, *, asks: bool) -> str:
        """Some laboratories fill OBX-14 with the time of the analysis, which may be days later."""
        drawn, observed = report.collected, report.observed
        if observed and (declared := key(self._rules.header("date") or "")) != "obr7":
            if declared == "obx14" or observed[:10] == drawn[:10]:
                drawn = observed
            elif asks:
                fields = ("OBR-7", "OBX-14")
                answers = (choice(f"{f} dates the draw", columns={"date": f}) for f in fields)
                why = f"is on {observed[:10]}, but OBR-7 is on {drawn[:10]}."
                raise Fault("OBX-14", why, tuple(answers))
        if asks and (fault := fault_in_moment(drawn, "collected")):
            raise fault
        return drawn

    def _believes_draw(self, drawn: object, issued: object) -> bool:
        if (believed := self._rules.believe.get("date")) is not None:
            return believed
        answers = (
            choice("leave out results that are drawn after their report", believe={"date": False}),
            choice("believe the day of the draw", believe={"date": True}),
        )
        raise Fault("collected", f"the draw of {drawn} is after its report of {issued}.", answers)

    def _said(self, role: str, *words: str) -> str | None:
        """What the contract reads in place of the first of the words that it has."""
        return next(filter(None, (self._words(role).get(word_key(w)) for w in words)), None)


def _label(loincs: str, names: str) -> str:
    return " ".join([*loincs.splitlines()[:1], *names.splitlines()[:1]])


def _declared_specimen(said: str) -> str:
    if specimen := terminology.specimen_of(said):
        return specimen
    raise Fault("specimen", f"the contract reads it as {shown(said)}. Give serum or other.")


def _asking(role: str, word: str, why: str, labels: dict[str, str], *, sure: bool = False) -> Fault:
    """A question about what a word means. The first answer is proposed if that is nearly `sure`."""
    answers = tuple(choice(label, values={role: {word: meant}}) for meant, label in labels.items())
    return Fault(role.removeprefix("result_"), why, answers, answers[0] if sure else None)


def _test_question(word: str, lab: str, why: str, *, sure: bool = False) -> Fault:
    labels = {lab: f"read it as {lab}", OTHER_TEST: "leave it out as another test"}
    return _asking("test", word, why, labels, sure=sure)


def _specimen_question(role: str, word: str, why: str, *, sure: bool = False) -> Fault:
    return _asking(role, word, f"{shown(word)} {why}", _OF_A_SPECIMEN, sure=sure)


@lru_cache(maxsize=4096)
def _parts(text: str, comparator: str, *units: str | None) -> tuple[float, float, str | None]:
    """The number and the bound of a value, and its own unit or else the first of `units`."""
    if len(text) > LONGEST_TEXT or not re.search(r"\d", text):
        return _NO_VALUE
    if vocabulary.is_no_value(re.sub(r"\d", "", text) if text[0].isalpha() else text):
        return _NO_VALUE  # such as "Hemolyzed 2+"
    number, bound, own = vocabulary.measurement(text)
    unit = next((unit for unit in (own, *units) if not vocabulary.is_unknown(unit or "")), None)
    return number, vocabulary.bound_of(comparator) if comparator else bound, unit


@lru_cache(maxsize=64)  # the results of a draw come together
def _times(
    collected: str, reported: str, saved: str, sent: str, declared: tzinfo | None
) -> tuple[dict[str, Any], Any]:
    """The columns that say when, and the day of the report. Midnight is no time of day.

    A time with no offset has the sender's, or else the draw's. If the sender is in the `declared`
    zone, that is used, as it knows of summer time.
    """
    drawn, issued, changed, sender = map(moment, (collected, reported, saved, sent))
    zone = next((when.tzinfo for when in (sender, drawn) if when and when.tzinfo), None)
    if declared and sender and sender.tzinfo:
        zone = declared if sender.astimezone(declared).utcoffset() == sender.utcoffset() else zone
    drawn, issued = (when and when.replace(tzinfo=when.tzinfo or zone) for when in (drawn, issued))
    if drawn and issued and drawn.tzinfo and issued.tzinfo and issued.time() != time.min:
        issued = issued.astimezone(drawn.tzinfo)
    offset = drawn.utcoffset() if drawn else None
    return {
        "date": drawn and drawn.date(),
        "second": drawn and (_clock(drawn) % SECONDS_PER_DAY // 1 or None),
        OFFSET: None if offset is None else offset.total_seconds(),
        "issued": issued and _clock(issued),
        "changed": changed and changed.replace(tzinfo=changed.tzinfo or zone or UTC).timestamp(),
    }, issued and issued.date()


def _with_tie_broken(reported: float | None, sent: float | None) -> float | None:
    """Some laboratories leave OBR-22 as it was. So being sent later adds under a second to it."""
    return reported + min(max(sent - reported, 0) / 1e7, 0.9) if reported and sent else reported


def _clock(when: datetime) -> float:
    """Seconds since 1970, as the local clock shows them."""
    return when.replace(tzinfo=UTC).timestamp()
