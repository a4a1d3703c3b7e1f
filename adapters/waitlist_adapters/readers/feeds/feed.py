"""Gathers what the messages of one import report, and makes an extract of it."""

from collections import defaultdict
from typing import Any

import numpy as np

from waitlist.domain import vocabulary
from waitlist.domain.contract import TableContract
from waitlist.domain.extract import Extract
from waitlist.domain.fields import FIELDS, SI_PER_US_UNIT
from waitlist.domain.questions import HeldRow, Question
from waitlist.domain.result import Status
from waitlist.domain.table import DATE, NUMBER, TEXT, Table
from waitlist.domain.vocabulary import OTHER_TEST, key
from waitlist_adapters.readers.feeds.meanings import Meanings, choice
from waitlist_adapters.readers.feeds.reports import TABLE, Fault, Report, fault_in_moment, moment
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import OFFSET
from waitlist_adapters.readers.source_rows import BAD_ROWS
from waitlist_adapters.readers.zones import off_the_clock, on_one_clock

_RESULT_COLUMNS: dict[str, np.dtype[Any]] = {
    **dict.fromkeys(["patient_id", "test", "specimen", "status", "reference", "set_aside"], TEXT),
    **dict.fromkeys(["second", OFFSET, "value", "bound", "version", "changed", "issued"], NUMBER),
    "date": DATE,
    "file": TEXT,
    "line": np.dtype(np.int64),
}


class Feed:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self._holds = reading.options.hold and not reading.problems.skip_bad
        self._results: list[tuple[Report, dict[str, Any]]] = []
        self._deaths: list[dict[str, Any]] = []
        self._undated_deaths: list[dict[str, Any]] = []
        self._merges: list[dict[str, Any]] = []
        self._people: dict[object, dict[str, Any]] = {}
        #: By their question, or else by their file and element.
        self._faults: dict[str, list[tuple[Report, Fault]]] = defaultdict(list)
        declared = reading.mapping.overruled_by(reading.mapping.files.get(TABLE, TableContract()))
        if units := {lab: unit for lab in SI_PER_US_UNIT if (unit := declared.unit(lab))}:
            reading.take(choice("", units=units))
        self.meanings = Meanings(reading)

    def add(self, report: Report) -> None:
        try:
            self._results.append((report, self.meanings.row(report)))
        except Fault as fault:
            problems, question = self.reading.problems, _question([(report, fault)])
            if problems.accept and fault.proposal and question not in problems.accepted:
                self.reading.ask(question)
                self.meanings = Meanings(self.reading)
                self.add(report)
            else:
                self.flag(report, fault)

    def add_held(self, element: str, fault: str, **cells: str) -> None:
        report = Report(**cells)
        if report.status or report.loincs or report.names:
            self.add(report)
        else:  # a fault of a whole message, which no answer can mend
            self.flag(report, Fault(element, fault))

    def add_person(self, about: Report, born: str, sex: str, died: str | None) -> None:
        """Who a patient is, by which the store notices an identifier used again, and any death."""
        if about.patient_id and (birth := moment(born)):
            who = {"birth_date": birth.date(), "sex": vocabulary.WORDS["sex"].get(key(sex))}
            self._people.setdefault((about.patient_id, *who.values()), _whose(about) | who)
        if not about.patient_id or died is None:
            return
        if death := moment(died):
            self._deaths.append(self._said(about) | {"died_on": death.date()})
        elif fault := fault_in_moment(died, "death"):
            self.flag(about, fault)
        else:  # The record asks about it, if the patient is waiting.
            self._undated_deaths.append(_whose(about))

    def add_merge(self, about: Report, retired: str, into: str, *, undone: bool = False) -> None:
        """The time that it was `sent` tells a merge that is made again from one that is resent."""
        if retired != into:
            merge = {"patient_id": retired, "into": into, "sent": about.sent or None}
            merge["status"] = Status.CANCELLED.value if undone else None
            self._merges.append(self._said(about) | merge)

    def _said(self, about: Report) -> dict[str, Any]:
        return _whose(about) | {"changed": self.meanings.saved(about.changed) or np.nan}

    def leave_out(self, reason: str) -> None:
        self.reading.problems.left_out[reason] += 1

    def flag(self, report: Report, fault: Fault) -> None:
        """Note a fault. If bad rows are being held, so is the report, to be read again."""
        asked = repr(fault.choices) if fault.choices else f"{report.file}, {fault.element}"
        self._faults[asked].append((report, fault))
        if self._holds:
            cells = {name: text for name, text in report._asdict().items() if text}
            # A dated row is held only if its patient is on the list.
            drawn, of_death = moment(report.collected), fault.element == "death"
            row = HeldRow(
                table=TABLE,
                cells=cells | {"element": fault.element, "fault": fault.why},
                problem=report.describe(fault),
                question=Question("", fault.choices, fault.proposal),
                patient_id=report.patient_id or None,
                date=drawn.date() if drawn else self.reading.day if of_death else None,
            )
            self.reading.problems.held.append(row)

    def extract(self, format: str) -> Extract:
        columns, rows = _RESULT_COLUMNS.items(), [row for _, row in self._results]
        results = Table({name: np.array([row[name] for row in rows], t) for name, t in columns})
        unsure = off_the_clock(results, self.reading)
        for at in np.flatnonzero(unsure & (results["test"] != OTHER_TEST) & self._holds):
            why = "its time cannot be placed until the contract has a zone."
            self.flag(self._results[at][0], Fault("collected", why))
        self._report_faults()
        undated = Table.of_records(self._undated_deaths).completed({"died_on": DATE})
        self._note_units()
        return Extract(
            results=on_one_clock(results.take(~unsure), self.reading),
            deaths=Table.concat([_last_words(self._deaths, "patient_id"), undated]),
            merges=_last_words(self._merges, "patient_id", "into"),
            people=Table.of_records(self._people.values()),
            format=format,
        )

    def _note_units(self) -> None:
        """A lab that has no unit in the contract gets the one that all of its values came in."""
        came = {(row["test"], row["unit"]) for _, row in self._results if row["unit"]}
        for lab in (lab for lab in SI_PER_US_UNIT if not self.reading.contract.unit(lab)):
            divisors = {vocabulary.divisor(lab, unit) for test, unit in came if test == lab}
            for unit in (FIELDS[lab].unit, vocabulary.OTHER_UNIT[lab]):
                if divisors == {vocabulary.divisor(lab, unit)}:
                    self.reading.note(units={**self.reading.contract.units, lab: unit})

    def _report_faults(self) -> None:
        problems = self.reading.problems
        for found in self._faults.values():
            report, fault = found[0]
            if fault.choices and not problems.skip_bad:
                problems.ask(_question(found), postpone=self._holds)
            elif not self._holds:
                described = [Report.describe(*one) for one in found]
                where = f"{report.file}, {fault.element}"
                problems.bad_rows(np.arange(len(found)), described.__getitem__, where)
                problems.left_out[BAD_ROWS] += len(found)


def _whose(about: Report) -> dict[str, Any]:
    return {"patient_id": about.patient_id, "file": about.file, "line": about.line}


def _last_words(rows: list[dict[str, Any]], *subject: str) -> Table:
    """What was said last of each patient or pair, by its own time or else by its place."""
    in_order = sorted(rows, key=lambda row: np.nan_to_num(row["changed"]))
    return Table.of_records({frozenset(map(row.get, subject)): row for row in in_order}.values())


def _question(found: list[tuple[Report, Fault]]) -> Question:
    report, fault = found[0]
    count = f" ({len(found):,} results)" if len(found) > 1 else ""
    return Question(report.describe(fault) + count, fault.choices, fault.proposal)
