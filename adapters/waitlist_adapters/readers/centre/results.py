"""Lab results, whether a row holds one of them or a whole panel. The record judges them."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np
import polars as pl

from waitlist.domain.contract import TableKind
from waitlist.domain.fields import EVENT_FIELDS, FIELDS, LABS, UPDATE_FIELDS
from waitlist.domain.questions import Choice, Question
from waitlist.domain.result import OTHER_SPECIMEN, Status
from waitlist.domain.table import (
    NUMBER,
    TEXT,
    Bools,
    Column,
    Floats,
    Table,
    Texts,
    blank,
    is_missing,
)
from waitlist.domain.vocabulary import (
    OTHER_TEST,
    WORDS,
    Unreadable,
    is_unit,
    is_unknown,
    key,
    tidy,
    unit_key,
)
from waitlist.domain.vocabulary.phrases import meaning_of
from waitlist_adapters.readers import terminology
from waitlist_adapters.readers.cells import CellColumn, distinct, is_text, shown
from waitlist_adapters.readers.centre.binding import keep_of
from waitlist_adapters.readers.centre.headers import known_roles
from waitlist_adapters.readers.centre.kinds import QUALIFIERS
from waitlist_adapters.readers.centre.statuses import is_any
from waitlist_adapters.readers.centre.table import CentreTable
from waitlist_adapters.readers.centre.values import read_kept
from waitlist_adapters.readers.dates import SECONDS_PER_DAY
from waitlist_adapters.readers.terminology import Test

_MOST_TESTS_NAMED = 50
_MEASURED = r"(?i)^[\s<>=≤≥]*((less|greater|more) than )?[-+.,]?\d"
_BOOL = np.dtype(bool)


def read_results(table: CentreTable, whose: Mapping[str, Column]) -> tuple[Table, Table]:
    """A table of one result to a row as results, and as updates where a test's values are words.

    `whose` holds each row's owner and moment.
    """
    codes, tests = _tests(table)
    names = np.array([test.name for test in tests], dtype=TEXT)
    wanted = (names != OTHER_TEST)[codes]
    qualified = _qualifiers(table, wanted, np.array([t.specimen for t in tests], dtype=TEXT)[codes])
    cells = _value_cells(table)
    qualified["status"] = _with_taken_back(table, cells, qualified["status"], codes)
    counts = wanted & _may_count(table, qualified, codes)
    table = _with_one_unit(table, counts)
    _check_issued(table, whose["date"], qualified, counts)

    values, bounds, worded = blank(len(table), NUMBER), blank(len(table), NUMBER), []
    for name, unit in dict.fromkeys((t.name, t.unit) for t in tests if t.name != OTHER_TEST):
        rows = np.array([(t.name, t.unit) == (name, unit) for t in tests])[codes]
        parts = {f"{name}_{p}": table.sheet[p] for p in ("unit", "bound") if p in table}
        own = attrs.evolve(cells, header=name, role=name).translated(
            table.binding.rules.words(name)
        )
        one = table.holding(**{name: own}, **parts)
        if name in LABS:  # laboratories have no end of words for a result that they could not give
            rows &= one.sheet[name].matches(r"\d")
        read = _read(one, name, unit, rows & counts, rows & ~counts)
        if read[name].dtype == TEXT:
            worded.append(table.sound({**whose, **read}, rows & counts))
            wanted &= ~rows
            continue
        values[rows] = read[name][rows]
        bounds[rows] = read[f"{name}_bound"][rows] if f"{name}_bound" in read else np.nan

    table.require("date", whose["date"], counts & ~np.isnan(values))
    columns = {**whose, "test": names[codes], "value": values, "bound": bounds, **qualified}
    if "order_id" in table and "result_id" not in table:
        as_written = table.sheet.text("test" if "test" in table else "code")
        columns["reference"] = _of_tests(columns["reference"], as_written)
    numeric = wanted | (names == OTHER_TEST)[codes]
    return table.sound(columns, numeric), Table.concat(worded)


def are_qualified(table: CentreTable) -> bool:
    """Whether a table with a column for each lab says more of them than an update can hold."""
    parts = [f"{lab}_{part}" for lab in LABS for part in ("date", "status")]
    labs = [table.sheet[lab] for lab in LABS if lab in table]
    return bool(labs) and (
        any(role in table for role in (*QUALIFIERS, *parts))
        or any(_says_cancelled(lab).any() for lab in labs)
    )


def read_panel_results(table: CentreTable, whose: Mapping[str, Column]) -> tuple[Table, Bools]:
    """The labs of a table with a column for each as results, and which of its rows count."""
    everywhere = np.ones(len(table), dtype=bool)
    shared = _qualifiers(table, everywhere, blank(len(table), TEXT))
    stands, results = _may_count(table, shared), []
    for lab in filter(table.__contains__, LABS):
        own = dict(shared)
        if f"{lab}_status" in table:
            own["status"] = table.sheet[f"{lab}_status"].translate(_status)
        own |= table.moments(f"{lab}_date") if f"{lab}_date" in table else {}
        one_test = np.zeros(len(table), dtype=np.int64)
        own["status"] = _with_taken_back(table, table.sheet[lab], own["status"], one_test)
        counts = _may_count(table, own, one_test)
        read = _read(table, lab, None, counts, ~counts)
        own |= {"test": np.full(len(table), lab, TEXT), "value": read[lab]}
        own |= {"bound": read.get(f"{lab}_bound", blank(len(table), NUMBER))}
        if "reference" in own:
            own["reference"] = _of_tests(own["reference"], own["test"])
        when = {n: c for n, c in whose.items() if "date" not in own or n.endswith("_id")}
        given = table.sheet[lab].filled
        table.require(
            f"{lab}_date" if "date" in own else "date",
            {**when, **own}["date"],
            counts & ~np.isnan(read[lab]),
        )
        results.append(({**when, **own}, given))
    return Table.concat([table.sound(*each) for each in results]), stands


def _tests(table: CentreTable) -> tuple[Column, list[Test]]:
    """A number for each row, and the test that each number stands for."""
    sheet = table.sheet
    (by_name, names), (by_code, coded) = (
        distinct(sheet["test"].cells),
        distinct(sheet["code"].cells),
    )
    width = len(coded) + 1
    pairs, codes = np.unique((by_name + 1) * width + by_code + 1, return_inverse=True)
    name_of, code_of = ["", *map(tidy, names)], ["", *map(tidy, coded)]
    tests, unknown, faults = [], {}, {}
    for number, pair in enumerate(pairs.tolist()):
        name, code = name_of[pair // width], code_of[pair % width]
        try:
            test = _test(name[:200], code[:200], table)
        except Unreadable as fault:
            test, faults[number] = None, (name or code, f"{shown(name or code)} {fault}")
        if test is None or test.name == OTHER_TEST:
            unknown[number] = name or code
        tests.append(test or Test(OTHER_TEST))

    counts, noted = np.bincount(codes), table.reading.problems.unknown_codes
    unknown = dict(sorted(unknown.items(), key=lambda test: -counts[test[0]])[:_MOST_TESTS_NAMED])
    for number in unknown:
        noted[f"test {shown(unknown[number])}"] += int(counts[number])
    role = "test" if "test" in table else "code"
    unnamed = (by_name < 0) & (by_code < 0) & _value_cells(table).filled
    sheet.flag(role, unnamed, "is empty. Name the test, or remove the row.")
    sheet.rows.flag_words(sheet[role].header, role, codes, faults)
    return codes, tests


def _test(name: str, code: str, table: CentreTable) -> Test | None:
    """A known code says what was measured, unless the name says that it is another test."""
    header = key(table.sheet["code"].header)
    system = "mimic" if "itemid" in header else "omop" if "concept" in header else "loinc"
    named = terminology.test_named(name)
    coded = terminology.test_coded(code, system) or terminology.test_named(code)
    if OTHER_TEST in (key(name), key(code), named and named.name, coded and coded.name):
        return Test(OTHER_TEST)
    if coded and named and coded.name != named.name:
        raise Unreadable(f"has the code of {coded.name}, {code}. Correct one of them.")
    if coded:
        specimen = (named and named.specimen) or coded.specimen
        return Test(coded.name, specimen, named.unit if named else None)
    if named and re.fullmatch(r"\d+-\d", code) and not named.specimen and "specimen" not in table:
        raise Unreadable(
            f"has the LOINC code {code}, which is not known as {named.name} in blood. "
            "Translate the code under [values.code] in a --mapping file."
        )
    if named:
        return named
    for known in known_roles(name, TableKind.UPDATES):
        if known.role in (*UPDATE_FIELDS, *EVENT_FIELDS, "cvvhd"):
            return Test("dialysis" if known.role == "cvvhd" else known.role, unit=known.unit)
    if kept := [own for own in keep_of(table.reading) if key(own) == key(name)]:
        return Test(kept[0])
    if lab := terminology.resembles_lab(name or code):
        raise Unreadable(f'may or may not be {lab} in blood. Translate it to "{lab}" or "other".')
    return None


def _qualifiers(table: CentreTable, wanted: Bools, specimens: Texts) -> dict[str, Column]:
    """What the table says of each result, beside the `specimens` that tests' names state."""
    sheet, required = table.sheet, table.settled.required
    columns: dict[str, Column] = {}

    def words(role: str, function: Callable[[str], Any]) -> Texts:
        meant = blank(len(table), TEXT)
        meant[wanted] = sheet[role].take(wanted).translate(function)
        return meant

    stated = words("specimen", _specimen) if "specimen" in table else blank(len(table), TEXT)
    if "specimen" in table:
        specimens = np.where((stated == OTHER_SPECIMEN) | is_missing(specimens), stated, specimens)
        required |= {"specimen"} if (stated == OTHER_SPECIMEN).any() else set()
    if "order" in table:
        unsaid = wanted & is_missing(specimens)
        fluid = table.quietly().sheet["order"].translate(_order_of_fluid) == OTHER_SPECIMEN
        sheet["order"].take(unsaid).translate(_order_of_fluid)
        disputed = fluid & wanted & ~is_missing(stated) & (stated != OTHER_SPECIMEN)
        fluid &= ~table.disbelieved("order", disputed, "specimen")
        specimens = np.where(fluid, OTHER_SPECIMEN, specimens)
        required |= {"order"} if (fluid & wanted).any() else set()
    columns["specimen"] = specimens

    status = (
        words("result_status", _status) if "result_status" in table else blank(len(table), TEXT)
    )
    if "result_status" in table and "result_id" in table:  # it shows that a lab was recoded
        status[~wanted] = (
            sheet["result_status"].take(~wanted).parse(terminology.result_status, TEXT)
        )
    required |= {"result_status"} if set(status.tolist()) - {None, Status.FINAL} else set()
    for role, meant in (
        ("corrected", Status.CORRECTED),
        ("valid_until", Status.SUPERSEDED),
        ("superseded", Status.SUPERSEDED),
        ("stands", Status.SUPERSEDED),
        ("order_status", Status.CANCELLED),
        ("cancelled", Status.CANCELLED),
    ):
        if role in table and (marked := marked_by(table, role) & wanted).any():
            if role == "order_status" and "result_status" in table:
                disputed = marked & is_any(status, (Status.FINAL, Status.CORRECTED))
                marked &= ~table.disbelieved(role, disputed, "result_status")
            status = np.where(marked, meant.value, status)
            required.add(role)
    columns["status"] = status

    if "version" in table:
        columns["version"] = sheet.numbers("version")
    if table.has_any("result_id", "order_id"):
        columns["reference"] = sheet.identifiers(
            "result_id" if "result_id" in table else "order_id"
        )
    if "issued" in table:
        days, seconds = sheet.moments("issued")
        stamp = days.astype(np.int64) * float(SECONDS_PER_DAY) + np.nan_to_num(seconds)
        columns["issued"] = np.where(np.isnat(days), np.nan, stamp)
    return columns


def marked_by(table: CentreTable, role: str) -> Bools:
    """The rows that the column of a role sets apart from ordinary ones."""
    column = table.sheet[role]
    if role == "order_status":
        return column.parse(
            lambda t: terminology.result_status(t) == Status.CANCELLED, _BOOL, blank=False
        )
    if role == "valid_until":  # the current version is valid until 2100, or has no end
        return np.asarray(table.sheet.dates(role) < np.datetime64("2099-01-01"))
    if role == "cancelled":  # a date or a reason cancels, as yes does
        return column.parse(lambda text: WORDS[role].get(key(text), 1), _BOOL, blank=False)
    return np.asarray(column.yes_no() == (role != "stands"))


def _of_tests(references: Texts, tests: Texts) -> Texts:
    """Identifiers of single results, from one that the results of an order share."""
    pairs = zip(references.tolist(), tests.tolist(), strict=True)
    return np.array([shared and f"{shared}/{test}" for shared, test in pairs], dtype=TEXT)


def _with_one_unit(table: CentreTable, counts: Bools) -> CentreTable:
    """The table with OMOP's code for a unit where it has no other. The two must agree."""
    if "unit_code" not in table:
        return table
    written, coded = table.sheet["unit"], table.sheet["unit_code"]
    quiet = table.quietly().sheet
    one, other = (quiet[role].parse(_unit, TEXT) for role in ("unit", "unit_code"))
    differ = counts & ~is_missing(one) & ~is_missing(other) & (one != other)
    choices = (
        Choice(
            f'values are in the unit of {coded.header!r} (unit = "" and value = "")',
            table.binding.saying(columns={"value": "", "unit": ""}),
        ),
        Choice(
            f'they are in that of {written.header!r} (unit_code = "")',
            table.binding.saying(columns={"unit_code": ""}),
        ),
    )
    written.flag(differ, f"is not the unit that {coded.header} gives.", Question("", choices))
    is_coded = pl.Series(~is_missing(other) & is_missing(one))
    units = coded.cells.cast(pl.String).zip_with(is_coded, written.cells.cast(pl.String))
    return table.holding(**{**table.sheet.columns, "unit": written.holding(units)})


def _unit(text: str) -> str | None:
    name = unit_key(text.removesuffix(".0"))
    return {"meql": "mmoll"}.get(name, name) if is_unit(name) and name != "ratio" else None


def _check_issued(
    table: CentreTable, drawn: Column, said: Mapping[str, Column], rows: Bools
) -> None:
    if "issued" in said and "date" in table:
        early = rows & (said["issued"] < drawn.astype(np.int64) * float(SECONDS_PER_DAY))
        header = table.sheet["issued"].header
        unread = Choice(f"do not read {header!r}", table.binding.saying(columns={"issued": ""}))
        table.sheet["issued"].flag(
            early,
            "is before the day of the draw. Correct one.",
            Question("", (unread,), blank=unread.mapping),
        )


def _order_of_fluid(text: str) -> str | None:
    if key(text) == OTHER_SPECIMEN or terminology.names_fluid(text):
        return OTHER_SPECIMEN
    if terminology.may_name_fluid(text):
        raise Unreadable('may or may not be a test of blood. Translate it to "serum" or "other".')
    return None


def _status(text: str) -> str | None:
    status = terminology.result_status(text)
    if status is None and not is_unknown(text):
        raise Unreadable("is not final, corrected, preliminary, superseded or cancelled.")
    return status


def _specimen(text: str) -> str | None:
    specimen = OTHER_SPECIMEN if key(text) == OTHER_SPECIMEN else terminology.specimen_of(text)
    if specimen is None and not is_unknown(text):
        raise Unreadable("is not serum, whole blood or other.")
    return specimen


def _may_count(
    table: CentreTable, said: Mapping[str, Column], tests: Column | None = None
) -> Bools:
    """The rows whose values must be right, as they may reach the record."""
    status = said["status"]
    counts = (said["specimen"] != OTHER_SPECIMEN) & (status != Status.SUPERSEDED.value)
    counts &= table.reading.options.preliminary | (status != Status.PRELIMINARY.value)
    cancelled, corrected = status == Status.CANCELLED.value, status == Status.CORRECTED.value
    if tests is not None and corrected.any():  # what a correction replaces may well be absurd
        draw = _draws(table, tests)
        counts &= corrected | ~np.isin(draw, draw[corrected])
    return np.asarray(counts & ~cancelled)


def _draws(table: CentreTable, tests: Column) -> Column:
    """A number that rows share if they have one owner, moment and test."""
    roles = [role for role in ("listing_id", "patient_id", "date", "time") if role in table]
    draws = pl.DataFrame({"test": tests, **{r: table.sheet[r].cells.to_physical() for r in roles}})
    return draws.hash_rows().to_numpy()


def _with_taken_back(table: CentreTable, cells: CellColumn, status: Texts, tests: Column) -> Texts:
    """A value of "CANCELLED" cancels, unless a result stands beside it, as by a repeated order."""
    if not (worded := _says_cancelled(cells)).any():
        return status
    draw = _draws(table, tests)
    alone = worded & ~np.isin(draw, draw[cells.matches(_MEASURED)])
    return np.where(alone, Status.CANCELLED.value, status)


def _says_cancelled(column: CellColumn) -> Bools:
    if not is_text(column.cells):
        return np.zeros(len(column.cells), dtype=bool)
    codes, texts = distinct(column.cells)
    said = [text[:1].isalpha() and bool(meaning_of("value", text[:200])) for text in texts]
    return np.array([*said, False])[codes]


def _value_cells(table: CentreTable) -> CellColumn:
    """Each result as text, which may have a bound; or as the number beside it, if it has none."""
    text, number = table.sheet["value"], table.sheet["number"]
    if "value" not in table or "number" not in table:
        return text if "value" in table else number
    texts, numbers = text.cells.cast(pl.String), number.cells.cast(pl.String)
    measured = texts.str.contains(_MEASURED).fill_null(False)
    stands = measured | numbers.is_null() | pl.Series(_says_cancelled(text))
    return text.holding(texts.zip_with(stands, numbers))


def _read(
    table: CentreTable, name: str, unit: str | None, strictly: Bools, quietly: Bools
) -> dict[str, Column]:
    """Read a test's values. A fault in the rows that are read `quietly` only loses the value."""
    columns = {name: blank(len(table), FIELDS[name].dtype if name in FIELDS else NUMBER)}
    own = {
        r: c for r, c in table.sheet.columns.items() if r in (name, f"{name}_unit", f"{name}_bound")
    }
    for rows in (rows for rows in (quietly, strictly) if rows.any()):
        part = table.holding(**own).take(rows)
        part = part.quietly() if rows is quietly else part
        read: dict[str, Floats | Texts] = (
            part.field(name, unit=unit) if name in FIELDS else {name: read_kept(part.sheet, name)}
        )
        for field, values in read.items():
            if field not in columns or columns[field].dtype != values.dtype:
                columns[field] = blank(len(table), values.dtype)
            columns[field][rows] = values
    return columns
