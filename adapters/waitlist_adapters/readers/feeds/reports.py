"""What FHIR and HL7 both report, turned from text into the tables of an extract."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any

import attrs
import numpy as np
from waitlist.domain.result_versions import STATED

from waitlist.domain import vocabulary
from waitlist.domain.extract import Extract
from waitlist.domain.fields import FIELDS, SI_PER_US_UNIT
from waitlist.domain.result import OTHER_SPECIMEN, Status
from waitlist.domain.table import DATE, NUMBER, TEXT, Table
from waitlist.domain.vocabulary import OTHER_TEST, Unreadable
from waitlist_adapters.readers import terminology
from waitlist_adapters.readers.cells import shown
from waitlist_adapters.readers.problems import Faults
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import OFFSET
from waitlist_adapters.readers.terminology import Test
from waitlist_adapters.readers.zones import on_one_clock

_RESULT_COLUMNS: dict[str, np.dtype[Any]] = {
    **STATED,
    **dict.fromkeys(("patient_id", "set_aside", "file"), TEXT),
    OFFSET: NUMBER,
    "line": np.dtype(np.int64),
}
_MOST_TESTS_NAMED = 50
_LONGEST_TEXT = 200


@attrs.frozen
class Place:
    file: str
    #: What `number` counts: "line", "entry" or "message".
    counted_in: str
    number: int


class Fault(ValueError):
    """The element of a message that is wrong, and what is wrong with it."""


@attrs.frozen(kw_only=True)
class Report:
    """One version of one result. Times are ISO 8601, and what a message lacks is empty."""

    patient_id: str = ""
    test: Test
    status: str
    reference: str = ""
    version: str = ""
    collected: str = ""
    issued: str = ""
    changed: str = ""
    value: str = ""
    comparator: str = ""
    unit: str = ""
    #: Why it is no result of this patient's, whatever it measured.
    set_aside: str = ""


@attrs.define
class Feed:
    """Gathers what the messages of one import report."""

    reading: Reading
    _results: list[dict[str, Any]] = attrs.field(factory=list)
    _deaths: dict[str, date] = attrs.field(factory=dict)
    _people: dict[tuple[str, date, str | None], None] = attrs.field(factory=dict)
    _merges: dict[str, str] = attrs.field(factory=dict)
    #: How many values of each lab came in SI units, less how many did not.
    _in_si: Counter[str] = attrs.field(factory=Counter)
    _faults: dict[tuple[str, str, str], list[tuple[int, str]]] = attrs.field(
        factory=lambda: defaultdict(list)
    )

    def add(self, report: Report, place: Place) -> None:
        """Raises `Fault`."""
        if report.test.name != OTHER_TEST and not report.patient_id:
            report = attrs.evolve(
                report, set_aside="results whose subject gives no patient identifier"
            )
        if report.set_aside:
            report = attrs.evolve(report, test=Test(OTHER_TEST))
        is_lab = report.test.name != OTHER_TEST
        collected = moment(report.collected, "collected") if is_lab else _readable(report.collected)
        issued = _readable(report.issued)
        if collected and issued and collected.tzinfo and issued.tzinfo:
            issued = issued.astimezone(collected.tzinfo)
        changed, offset = _readable(report.changed), collected.utcoffset() if collected else None
        value, bound = self._quantity(report)
        if report.test.name in SI_PER_US_UNIT and report.unit and not math.isnan(value):
            lab, unit = report.test.name, vocabulary.unit_key(report.unit)
            self._in_si[lab] += 1 if unit == vocabulary.unit_key(vocabulary.OTHER_UNIT[lab]) else -1
        self._results.append(
            {
                "patient_id": report.patient_id or None,
                "date": collected and collected.date(),
                "second": collected and (_clock(collected) % 86_400 // 1 or None),  # 0 is no time
                OFFSET: None if offset is None else offset.total_seconds(),
                "test": report.test.name,
                "specimen": report.test.specimen,
                "value": value,
                "bound": bound,
                "status": report.status,
                "set_aside": report.set_aside or None,
                "reference": report.reference or None,
                "version": report.version if re.fullmatch(r"[0-9]{1,15}", report.version) else None,
                "changed": changed and changed.replace(tzinfo=changed.tzinfo or UTC).timestamp(),
                "issued": issued and _clock(issued),
                "file": place.file,
                "line": place.number,
            }
        )

    def add_person(self, patient_id: str, born: str, sex: str) -> None:
        """Who a patient is said to be, by which the store notices an identifier used again."""
        with suppress(Fault):
            if patient_id and (birth := moment(born, "birth")):
                known_sex = vocabulary.WORDS["sex"].get(vocabulary.key(sex))
                self._people[patient_id, birth.date(), known_sex] = None

    def add_death(self, patient_id: str, when: str) -> None:
        if died := moment(when, "death"):
            self._deaths[patient_id] = died.date()
        else:
            self.leave_out("deaths with no day")

    def add_merge(self, retired: str, into: str) -> None:
        if retired != into:
            self._merges[retired] = into

    def leave_out(self, reason: str) -> None:
        self.reading.problems.left_out[reason] += 1

    def flag(self, place: Place, fault: Fault) -> None:
        element, why = fault.args
        self._faults[place.file, place.counted_in, element].append((place.number, why))

    def test(self, loincs: Sequence[str], names: Sequence[str], specimens: Iterable[str]) -> Test:
        """What was measured. A LOINC code decides; without one, a name must be fully understood."""
        named = [test for name in names if (test := terminology.test_named(name))]
        known = [test for code in loincs if (test := terminology.test_coded(code))]
        meant = known if loincs else named
        unknown = self.reading.problems.unknown_codes
        if not meant:
            label = f"test {shown(' '.join([*loincs[:1], *names[:1]]))}"
            if label in unknown or len(unknown) < _MOST_TESTS_NAMED:
                unknown[label] += 1
        if len({test.name for test in meant}) != 1:
            return Test(OTHER_TEST)
        return of_specimen(meant[0], [*specimens, *names])

    def extract(self, format: str) -> Extract:
        for (file, counted_in, element), found in self._faults.items():
            numbers, reasons = zip(*found, strict=True)
            faults = Faults(self.reading.problems, file, np.array(numbers), counted_in)
            faults.flag(element, np.ones(len(found), dtype=bool), reasons.__getitem__)
        for row in self._results:  # the store may never have met a retired number
            row["patient_id"] = self._merges.get(row["patient_id"], row["patient_id"])
        results = {
            name: np.array([row[name] for row in self._results], dtype)
            for name, dtype in _RESULT_COLUMNS.items()
        }
        profile = self.reading.options.profile
        units = {lab: vocabulary.OTHER_UNIT[lab] for lab in +self._in_si} | dict(profile.units)
        zones = results[OFFSET][~np.isnan(results[OFFSET] + results["second"])].tolist()
        zone = next(iter(zones), None) if profile.zone is None else profile.zone
        return Extract(
            results=on_one_clock(Table(results), self.reading),
            deaths=_by_patient(self._deaths.items(), died_on=DATE),
            merges=_by_patient(self._merges.items(), into=TEXT),
            people=_by_patient(self._people, birth_date=DATE, sex=TEXT),
            format=format,
            profile=attrs.evolve(profile, units=units, zone=zone),
        )

    def _quantity(self, report: Report) -> tuple[float, float]:
        """The value in stored units, and its bound. One that cannot count is never at fault."""
        options, test = self.reading.options, report.test
        try:
            return _measured(test.name, report.value, report.comparator, report.unit, options.units)
        except Unreadable as fault:
            unused = report.status == Status.PRELIMINARY and not options.preliminary
            unused |= report.status == Status.CANCELLED or test.specimen == OTHER_SPECIMEN
            if unused or test.name == OTHER_TEST:
                return math.nan, math.nan
            written = " ".join(filter(None, [report.value, report.unit]))
            raise Fault(test.name, f"{shown(written)} {fault}") from None


def of_specimen(test: Test, descriptions: Iterable[str]) -> Test:
    """The test, but not of blood if any description says so. Many call serum plain "blood"."""
    if any(text and terminology.specimen_of(text) == OTHER_SPECIMEN for text in descriptions):
        return attrs.evolve(test, specimen=OTHER_SPECIMEN)
    return test


def status_of(text: str) -> str:
    if status := terminology.result_status(text):
        return status
    raise Fault("status", f"{shown(text)} is not the status of a result. Correct it.")


def only_identifier(identifiers: Iterable[str], element: str) -> str:
    """The one among a patient's identifiers, all equally fit, by which the centre knows them."""
    distinct = set(filter(None, identifiers))
    if len(distinct) > 1:
        advice = "Name the system of those that you store with --identifier-system."
        raise Fault(element, f"the patient has several record numbers. {advice}")
    return min(distinct, default="")


@lru_cache(maxsize=4096)
def moment(text: str, element: str) -> datetime | None:
    """None for no text, and for a year or a month alone."""
    if not text or re.fullmatch(r"\d{4}(-\d\d)?", text):
        return None
    with suppress(ValueError):
        if 1900 <= (found := datetime.fromisoformat(text)).year < 9999:
            return found
    raise Fault(element, f"{shown(text)} is not a date. Correct it.")


def _readable(text: str) -> datetime | None:
    try:
        return moment(text, "")
    except Fault:
        return None


def _clock(when: datetime) -> float:
    """Seconds since 1970, as the local clock shows them."""
    return when.replace(tzinfo=UTC).timestamp()


@lru_cache(maxsize=4096)
def _measured(
    test: str, text: str, comparator: str, unit: str, units: str | None
) -> tuple[float, float]:
    if not text or len(text) > _LONGEST_TEXT or not re.search(r"\d", text):
        return math.nan, math.nan
    remark = re.sub(r"\d", "", text) if text[0].isalpha() else text  # "Hemolyzed 2+"
    if vocabulary.is_no_value(remark):
        return math.nan, math.nan
    number, bound, own_unit = vocabulary.measurement(text)
    bound = vocabulary.bound_of(comparator) if comparator else bound
    if test == OTHER_TEST:
        return number, bound
    if (unit := own_unit or unit) and not vocabulary.is_unknown(unit):
        number /= vocabulary.divisor(test, unit)
    elif test in SI_PER_US_UNIT and not units:
        raise Unreadable("has no unit. Give one, or pass --units.")
    elif units == "si":
        number /= SI_PER_US_UNIT.get(test, 1)
    if not FIELDS[test].low <= (number := round(number, 12)) <= FIELDS[test].high:
        raise Unreadable(f"is outside {FIELDS[test].limits}. Correct it.")
    return number, bound


def _by_patient(rows: Collection[tuple[Any, ...]], **dtypes: np.dtype[Any]) -> Table:
    """Rows of a `patient_id` and the named columns."""
    columns = enumerate({"patient_id": TEXT, **dtypes}.items())
    return Table(
        {name: np.array([row[at] for row in rows], dtype) for at, (name, dtype) in columns}
    )
