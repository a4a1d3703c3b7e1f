"""Gathers what the messages of one import report, and makes an extract of it."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date, tzinfo
from typing import Any

import attrs
import numpy as np

from waitlist.domain import vocabulary
from waitlist.domain.contract import TableContract
from waitlist.domain.extract import Extract
from waitlist.domain.fields import FIELDS, SI_PER_US_UNIT
from waitlist.domain.questions import HeldRow, Question
from waitlist.domain.result import OTHER_SPECIMEN, Status
from waitlist.domain.table import DATE, NUMBER, TEXT, Table
from waitlist.domain.vocabulary import OTHER_TEST
from waitlist_adapters.readers.cells import shown
from waitlist_adapters.readers.feeds.meanings import Meanings, choice
from waitlist_adapters.readers.feeds.reports import (
    TABLE,
    Fault,
    Place,
    Report,
    moment,
    moment_if_readable,
)
from waitlist_adapters.readers.feeds.times import Times, believes_draw_after_report
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import OFFSET
from waitlist_adapters.readers.terminology import Test
from waitlist_adapters.readers.zones import off_the_clock, on_one_clock, zone_named

_RESULT_COLUMNS: dict[str, np.dtype[Any]] = {
    **dict.fromkeys(["patient_id", "test", "specimen", "status", "reference", "set_aside"], TEXT),
    **dict.fromkeys(["second", OFFSET, "value", "bound", "version", "changed", "issued"], NUMBER),
    "date": DATE,
    "file": TEXT,
    "line": np.dtype(np.int64),
}
_MOST_TESTS_NAMED = 50


class Feed:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self._results: list[dict[str, Any]] = []
        self._sources: list[tuple[Report, Place]] = []
        self._deaths: dict[str, date] = {}
        self._people: dict[tuple[str, date, str | None], None] = {}
        #: The last word on each pair of record numbers.
        self._merges: dict[frozenset[str], tuple[str, str, str | None, str | None]] = {}
        #: By their question, or else by their file and element.
        self._faults: dict[str, list[tuple[Place, Fault]]] = defaultdict(list)
        #: For each lab, the units in which it came, by what they divide its values.
        self._divisors: dict[str, set[float]] = defaultdict(set)
        declared = reading.mapping.overruled_by(reading.mapping.files.get(TABLE, TableContract()))
        if units := {lab: unit for lab in SI_PER_US_UNIT if (unit := declared.unit(lab))}:
            reading.take(choice("", units=units))
        self._read_contract()

    def add(self, report: Report, place: Place) -> None:
        try:
            row = self._result(report)
        except Fault as fault:
            problems, question = self.reading.problems, _question([(place, fault)])
            if problems.accept and fault.proposal and question not in problems.accepted:
                self.reading.ask(question)
                self._read_contract()
                self.add(report, place)
            else:
                self.flag(place, fault, report)
        else:
            self._results.append(row | {"file": place.file, "line": place.number})
            self._sources.append((report, place))

    def add_held(self, cells: Mapping[str, str | None]) -> None:
        file, counted_in, number = str(cells["place"]).rsplit("\n", 2)
        place, report = Place(file, counted_in, int(number)), Report.from_cells(cells)
        if report.status or report.loincs or report.names:
            self.add(report, place)
        else:
            self.flag(place, Fault(str(cells["element"]), str(cells["fault"])), report)

    def add_person(self, patient_id: str, born: str, sex: str) -> None:
        """Who a patient is said to be, by which the store notices an identifier used again."""
        if patient_id and (birth := moment_if_readable(born)):
            known_sex = vocabulary.WORDS["sex"].get(vocabulary.key(sex))
            self._people[patient_id, birth.date(), known_sex] = None

    def add_death(self, patient_id: str, when: str, place: Place) -> None:
        try:
            if died := moment(when, "death"):
                self._deaths[patient_id] = died.date()
            else:
                self.leave_out("deaths with no day")
        except Fault as fault:
            self.flag(place, fault, Report(patient_id=patient_id))

    def add_merge(self, retired: str, into: str, *, sent: str = "", undone: bool = False) -> None:
        """The time that it was `sent` tells a merge that is made again from one that is resent."""
        if retired != into:
            status = Status.CANCELLED.value if undone else None
            self._merges[frozenset([retired, into])] = retired, into, status, sent or None

    def leave_out(self, reason: str) -> None:
        self.reading.problems.left_out[reason] += 1

    def flag(self, place: Place, fault: Fault, report: Report | None = None) -> None:
        """Note a fault. If bad rows are being held, so is the `report`, to be read again."""
        asked = repr(fault.choices) if fault.choices else f"{place.file}, {fault.element}"
        self._faults[asked].append((place, fault))
        if self._holds:
            self._hold(place, fault, report or Report())

    def test_name(self, report: Report) -> str | None:
        """The lab that a report is of, where that is beyond question."""
        with suppress(Fault):
            if (test := self._meanings.test(report)) and test.name != OTHER_TEST:
                return test.name
        return None

    def extract(self, format: str) -> Extract:
        self._report_faults()
        self._note_units()
        columns = _RESULT_COLUMNS.items()
        results = Table({n: np.array([row[n] for row in self._results], t) for n, t in columns})
        unsure = off_the_clock(results, self.reading)
        for row in np.flatnonzero(unsure) if self._holds else ():
            report, place = self._sources[row]
            if results["test"][row] != OTHER_TEST:
                why = "its time cannot be placed until the contract has a zone."
                self._hold(place, Fault("collected", why), report)
        return Extract(
            results=on_one_clock(results.take(~unsure), self.reading),
            deaths=_by_patient(self._deaths.items(), died_on=DATE),
            merges=_by_patient(self._merges.values(), into=TEXT, status=TEXT, sent=TEXT),
            people=_by_patient(self._people, birth_date=DATE, sex=TEXT),
            format=format,
        )

    def _read_contract(self) -> None:
        """A unit that the source's tables or typed values are in is not presumed of a message."""
        reading = self.reading
        contract, zone = reading.contract, reading.contract.zone
        general = TableContract(values=contract.values)
        self._rules = general.overruled_by(contract.files.get(TABLE, TableContract()))
        self._meanings = Meanings(self._rules, reading.options.units)
        self._zone: tzinfo | None = None if zone is None else zone_named(zone)

    def _note_units(self) -> None:
        """A lab that has no unit in the contract gets the one that all of its values came in."""
        for lab, divisors in self._divisors.items():
            units = [FIELDS[lab].unit, vocabulary.OTHER_UNIT[lab]]
            agreed = [unit for unit in units if divisors == {vocabulary.divisor(lab, unit)}]
            if agreed and not self.reading.contract.unit(lab):
                known = {**self.reading.contract.units, lab: agreed[0]}
                self.reading.contract = attrs.evolve(self.reading.contract, units=known)

    def _result(self, report: Report) -> dict[str, Any]:
        """The report's row. One that cannot count is never at fault, and never asked about."""
        try:
            status: Status | None = self._meanings.status(report)
        except Fault:
            status = None
        unreleased = status is Status.PRELIMINARY and not self.reading.options.preliminary
        set_aside = report.set_aside
        if not report.patient_id and status is not Status.CANCELLED:
            set_aside = set_aside or "results whose subject gives no patient identifier"
        may_count = not set_aside and status is not Status.CANCELLED
        test = self._test(report, may_count=may_count and bool(report.value))
        if test.name == OTHER_TEST:
            set_aside = ""
        elif status is None and not set_aside:
            self._meanings.status(report)

        counts = may_count and test.name != OTHER_TEST and test.specimen != OTHER_SPECIMEN
        try:
            value, bound, unit = self._meanings.quantity(report, test)
        except Fault:
            if counts and not unreleased:
                raise
            value, bound, unit = math.nan, math.nan, None
        counts &= not math.isnan(value)
        times = Times.of(report, self._rules, self._zone, counts=counts)
        if (
            counts
            and times.drawn_after_report
            and not believes_draw_after_report(times, self._rules)
        ):
            set_aside = "results that were drawn after their report"
        if counts and unit and test.name in SI_PER_US_UNIT:
            self._divisors[test.name].add(vocabulary.divisor(test.name, unit))
        return times.columns() | {
            "patient_id": report.patient_id or None,
            "test": OTHER_TEST if set_aside else test.name,
            "specimen": test.specimen,
            "value": value,
            "bound": bound,
            "status": (status or Status.FINAL).value,
            "set_aside": set_aside or None,
            "reference": report.reference
            or (report.panel and f"{report.panel}/{test.name}")
            or None,
            "version": report.version if re.fullmatch(r"[0-9]{1,15}", report.version) else None,
        }

    def _test(self, report: Report, *, may_count: bool) -> Test:
        """The test, with the specimen that all of the report gives it."""
        test = None
        try:
            if (test := self._meanings.test(report)) is None:
                self._count_unknown(report)
            elif test.name != OTHER_TEST:
                return Test(test.name, self._meanings.specimen(report, test), test.unit)
        except Fault:
            if may_count:
                raise
        return test or Test(OTHER_TEST)

    def _count_unknown(self, report: Report) -> None:
        unknown = self.reading.problems.unknown_codes
        if words := [*report.loincs[:1], *report.names[:1]]:
            label = f"test {shown(' '.join(words))}"
            if label in unknown or len(unknown) < _MOST_TESTS_NAMED:
                unknown[label] += 1

    @property
    def _holds(self) -> bool:
        return self.reading.options.hold and not self.reading.problems.skip_bad

    def _hold(self, place: Place, fault: Fault, report: Report) -> None:
        where = "\n".join(map(str, attrs.astuple(place)))
        drawn = moment_if_readable(report.collected)
        row = HeldRow(
            table=TABLE,
            cells=report.as_cells()
            | {"place": where, "element": fault.element, "fault": fault.why},
            problem=_described(place, fault),
            patient_id=report.patient_id or None,
            date=drawn.date() if drawn else None,
        )
        self.reading.problems.held.append(row)

    def _report_faults(self) -> None:
        problems = self.reading.problems
        for found in self._faults.values():
            place, fault = found[0]
            if fault.choices and not problems.skip_bad:
                problems.ask(_question(found), postpone=self._holds)
            elif not self._holds:
                described = [_described(*one) for one in found]
                where = f"{place.file}, {fault.element}"
                problems.bad_rows(np.arange(len(found)), described.__getitem__, where)
                problems.left_out["bad values"] += len(found)


def _described(place: Place, fault: Fault) -> str:
    return f"{place}, {fault.element}: {fault.why}"


def _question(found: list[tuple[Place, Fault]]) -> Question:
    place, fault = found[0]
    count = f" ({len(found):,} results)" if len(found) > 1 else ""
    return Question(_described(place, fault) + count, fault.choices, fault.proposal)


def _by_patient(rows: Collection[tuple[Any, ...]], **dtypes: np.dtype[Any]) -> Table:
    """Rows of a `patient_id` and the named columns."""
    columns = enumerate({"patient_id": TEXT, **dtypes}.items())
    return Table(
        {name: np.array([row[at] for row in rows], dtype) for at, (name, dtype) in columns}
    )
