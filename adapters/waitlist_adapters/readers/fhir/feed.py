"""Observations as updates and withdrawals, addressed to patients."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from waitlist.domain.extract import Extract
from waitlist.domain.fields import LABS, SI_PER_US_UNIT
from waitlist.domain.table import TEXT, Bools, Table, factorize
from waitlist_adapters.readers.cells import MISSING, CellColumn, shown
from waitlist_adapters.readers.centre.values import read_field
from waitlist_adapters.readers.fhir.patients import Patients
from waitlist_adapters.readers.fhir.resources import Resource, resources_in, text_at
from waitlist_adapters.readers.fhir.results import (
    STANDING_OF_STATUS,
    Result,
    Standing,
    delay,
    latest,
    precedence,
    results_in,
    revision,
)
from waitlist_adapters.readers.problems import PRELIMINARY, Faults
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import MOMENT, OFFSET, as_panels, group_numbers, without_repeats
from waitlist_adapters.readers.sheet import Sheet
from waitlist_adapters.readers.sources import JsonText
from waitlist_adapters.readers.zones import on_one_clock, read_offsets

_Addressed = tuple[str, Result]  # a `patient_id`, and a result of that patient


def read_fhir(documents: Sequence[JsonText], reading: Reading) -> Extract:
    given, taken_back = [], []
    for patient, result in _standing_results(documents, reading):
        if _takes_back(result):
            taken_back.append((patient, result))
        elif reason := _why_unusable(result, reading):
            reading.problems.left_out[reason] += 1
        else:
            given.append((patient, result))
    given.sort(key=lambda pair: precedence(pair[1]))
    results = _results(given, reading)
    return Extract(
        updates=_panels(results, reading),
        withdrawals=_withdrawals(taken_back, results, reading),
        format="fhir",
    )


def _standing_results(documents: Sequence[JsonText], reading: Reading) -> Iterator[_Addressed]:
    """The latest version of each result that names its patient."""
    patients, left_out = Patients(reading.options.identifier_system), reading.problems.left_out
    results: list[Result] = []
    for document in documents:
        for resource in resources_in(document):
            kind = text_at(resource.content, "resourceType")
            if kind == "Patient":
                patients.add(resource)
            elif kind == "Observation":
                results += _lab_results(resource, reading)
            else:
                left_out["resources other than Observations"] += 1

    versions: dict[tuple[str, str, str | int], list[Result]] = defaultdict(list)
    for number, result in enumerate(results):
        if patient := patients.patient_id(result.subject):
            versions[patient, result.lab, result.reference or number].append(result)
        else:
            left_out["results whose subject gives no patient identifier"] += 1
    for (patient, _, _), same in versions.items():
        left_out["results with a later version"] += len(same) - 1
        yield patient, latest(same)


def _lab_results(observation: Resource, reading: Reading) -> list[Result]:
    status, problems = text_at(observation.content, "status") or "", reading.problems
    results = list(results_in(observation, STANDING_OF_STATUS.get(status, Standing.PENDING)))
    if not results:
        problems.left_out["other tests"] += 1
    elif observation.content.get("modifierExtension"):
        problems.left_out["results with a modifier extension"] += 1
        return []
    elif status not in STANDING_OF_STATUS:
        why = f"{shown(status)} is not a status of FHIR R4. Give one such as final."
        _faults(results[:1], reading).flag("status", np.array([True]), why)
        return []
    return results


def _takes_back(result: Result) -> bool:
    emptied = result.standing is Standing.CORRECTED and result.value is None
    return emptied or result.standing is Standing.WITHDRAWN


def _why_unusable(result: Result, reading: Reading) -> str | None:
    if result.standing is Standing.PRELIMINARY and not reading.options.preliminary:
        return PRELIMINARY
    if result.standing is Standing.PENDING or (result.value or "").lower() in MISSING:
        return "results with no value"
    if result.collected is None or re.fullmatch(r"\d{4}(-\d\d)?", result.collected):
        return "results with no day of collection"
    return None


def _results(given: list[_Addressed], reading: Reading) -> Table:
    """A row for each sound result, in the order given, with its lab under `field`."""
    batches: dict[tuple[str, str], list[int]] = defaultdict(list)
    for number, (_, result) in enumerate(given):
        batches[result.place.file, result.lab].append(number)
    tables = []
    for (_, lab), numbers in batches.items():
        batch = [given[number] for number in numbers]
        results = [result for _, result in batch]
        sheet = _sheet(results, reading)
        rows = _addressed(batch, sheet).assign(order=np.array(numbers))
        if lab in SI_PER_US_UNIT and not reading.options.units:
            bare = [not r.unit and (r.value or "")[-1:].isdigit() for r in results]
            sheet[lab].flag(np.array(bare), "has no unit. Give one, or pass --units.")
        notes = {
            OFFSET: read_offsets(sheet["effective"]),
            f"{lab}_delay": np.array(list(map(delay, results)), dtype=float),
            f"{lab}_revision": np.array(list(map(revision, results)), dtype=float),
            f"{lab}_reference": np.array([result.reference for result in results], dtype=TEXT),
        }
        rows = rows.assign(**read_field(sheet, lab, None, reading.options.units), **notes)
        tables.append(rows.take(~sheet.bad & ~np.isnan(rows[lab]) & ~np.isnat(rows["date"])))
    results_table = Table.concat(tables)
    return results_table.take(np.argsort(results_table.get("order"))).drop("order")


def _panels(results: Table, reading: Reading) -> Table:
    if not len(results):
        return Table()
    results = without_repeats(on_one_clock(results), reading.problems)
    panels = as_panels(results.drop("field"), factorize(results["field"])[0])
    return panels.select([*MOMENT, *LABS, *panels.names])


def _withdrawals(taken_back: list[_Addressed], results: Table, reading: Reading) -> Table:
    """A result is taken back by its reference, or failing that by its moment."""
    referenced = [(patient, r.lab, r.reference) for patient, r in taken_back if r.reference]
    columns = np.array(referenced, dtype=TEXT).reshape(-1, 3).T
    tables = [Table(dict(zip(["patient_id", "field", "reference"], columns, strict=True)))]
    by_file: dict[str, list[_Addressed]] = defaultdict(list)
    for patient, result in taken_back:
        if not result.reference:
            by_file[result.place.file].append((patient, result))
    for batch in by_file.values():
        rows = _addressed(batch, _sheet([result for _, result in batch], reading))
        replaced = _has_twin(rows, results)
        tables.append(rows.take(~np.isnat(rows["date"]) & ~replaced))
    return Table.concat(tables) if taken_back else Table()


def _has_twin(rows: Table, results: Table) -> Bools:
    """Which `rows` share patient, moment and lab with one of `results`, which replaces them."""
    names = [*MOMENT, "field"]
    both = Table.concat([results.select(names), rows.select(names)])
    return group_numbers(both, names)[len(results) :] < len(results)


def _addressed(batch: list[_Addressed], sheet: Sheet) -> Table:
    days, seconds = sheet.moments("effective")
    return Table(
        {
            "patient_id": np.array([patient for patient, _ in batch], dtype=TEXT),
            "date": days,
            "second": seconds,
            "field": np.array([result.lab for _, result in batch], dtype=TEXT),
            "file": np.full(len(batch), sheet.faults.file, dtype=TEXT),
            "line": sheet.lines,
        }
    )


def _sheet(results: Sequence[Result], reading: Reading) -> Sheet:
    """Results of one file as columns, named as in a centre's table of the first one's lab."""
    lab, faults = results[0].lab, _faults(results, reading)
    parts = {"effective": "collected", lab: "value"}
    parts |= {f"{lab}_unit": "unit", f"{lab}_bound": "comparator"}
    columns = {
        name: CellColumn(
            name, pl.Series([getattr(r, part) for r in results], dtype=pl.String), faults
        )
        for name, part in parts.items()
    }
    return Sheet(columns, faults, decimal="point")


def _faults(results: Sequence[Result], reading: Reading) -> Faults:
    place, numbers = results[0].place, np.array([result.place.number for result in results])
    return Faults(reading.problems, place.file, numbers, place.counted_in)
