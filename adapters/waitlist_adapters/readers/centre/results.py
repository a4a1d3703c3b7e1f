"""Lab results, whether a row holds one of them or a whole panel. The record judges them."""

import re
from collections.abc import Mapping

import attrs
import numpy as np
import polars as pl

from waitlist.domain import vocabulary
from waitlist.domain.contract import TableKind
from waitlist.domain.fields import EVENT_FIELDS, FIELDS, LABS, UPDATE_FIELDS
from waitlist.domain.questions import Question
from waitlist.domain.result import OTHER_SPECIMEN, Status
from waitlist.domain.table import NUMBER, TEXT, Bools, Column, Table, Texts, blank, is_missing
from waitlist.domain.vocabulary import OTHER_TEST, Unreadable, key, tidy
from waitlist.domain.vocabulary.phrases import meaning_of
from waitlist_adapters.readers import terminology
from waitlist_adapters.readers.cells import CellColumn, distinct, each, shown
from waitlist_adapters.readers.centre.headers import known_roles
from waitlist_adapters.readers.centre.names import QUALIFIERS
from waitlist_adapters.readers.centre.table import CentreTable, seconds_of
from waitlist_adapters.readers.centre.values import read_kept
from waitlist_adapters.readers.terminology import Test

_MEASURED = r"(?i)^[\s<>=≤≥]*((less|greater|more) than )?[-+.,]?\d"
_STATUSES = "final, corrected, preliminary, superseded or cancelled"
#: The status of a result that the column of a role marks. A later one outranks an earlier one.
_MARKS = {
    "corrected": Status.CORRECTED,
    **dict.fromkeys(["valid_until", "superseded", "stands"], Status.SUPERSEDED),
    **dict.fromkeys(["order_status", "cancelled"], Status.CANCELLED),
}


def read_results(table: CentreTable, whose: Mapping[str, Column]) -> tuple[Table, Table]:
    """A table of one result to a row as results, and as updates where a test's values are words.

    `whose` holds each row's owner and moment.
    """
    cells = _value_cells(table)
    codes, tests = _tests(table, cells)
    names = np.array([test.name for test in tests], dtype=TEXT)
    wanted = (names != OTHER_TEST)[codes]
    said = _qualifiers(table, wanted, np.array([t.specimen for t in tests], dtype=TEXT)[codes])
    said["status"], counts = _judged(table, said, cells, codes)
    table = _with_one_unit(table, counts := counts & wanted)
    if "issued" in said and "date" in table:
        unread = table.binding.choice("do not read it", columns={"issued": ""})
        early = counts & (said["issued"] < seconds_of(whose["date"]))
        why = "is before the day of the draw. Correct one."
        table["issued"].flag(early, why, Question("", (unread,), blank=unread.mapping))

    values, bounds, worded = blank(len(table), NUMBER), blank(len(table), NUMBER), []
    numeric = np.ones(len(table), dtype=bool)
    for name, unit in dict.fromkeys((t.name, t.unit) for t in tests if t.name != OTHER_TEST):
        rows = np.array([(t.name, t.unit) == (name, unit) for t in tests])[codes]
        own = attrs.evolve(cells, header=name, role=name)
        own = own.translated(table.binding.rules.words(name))
        parts = {f"{name}_{part}": table[part] for part in ("unit", "bound") if part in table}
        if name in LABS:  # laboratories have no end of words for a result that they could not give
            rows &= own.matches(r"\d")
        read = _read(table.holding(**{name: own}, **parts), name, unit, rows, counts)
        if read[name].dtype == TEXT:
            worded.append(table.sound({**whose, **read}, rows & counts))
            numeric &= ~rows
        else:
            values[rows] = read[name][rows]
            bounds[rows] = read[f"{name}_bound"][rows] if f"{name}_bound" in read else np.nan

    table.require("date", whose["date"], counts & ~np.isnan(values))
    if "order_id" in table and "result_id" not in table:
        as_written = table[table.first_of("test", "code")].text()
        said["reference"] = _of_tests(said["reference"], as_written)
    columns = {**whose, "test": names[codes], "value": values, "bound": bounds, **said}
    return table.sound(columns, numeric), Table.concat(worded)


def are_qualified(table: CentreTable) -> bool:
    """Whether a table with a column for each lab says more of them than an update can hold."""
    parts = [f"{lab}_{part}" for lab in LABS for part in ("date", "status")]
    cancels = (_says_cancelled(table[lab]).any() for lab in LABS if lab in table)
    return table.has_any(*LABS) and (table.has_any(*QUALIFIERS, *parts) or any(cancels))


def read_panel_results(table: CentreTable, whose: Mapping[str, Column]) -> tuple[Table, Bools]:
    """The labs of a table with a column for each as results, and which of its rows count."""
    everywhere, results = np.ones(len(table), dtype=bool), []
    shared = _qualifiers(table, everywhere, blank(len(table), TEXT))
    for lab in filter(table.__contains__, LABS):
        own, dated_by = {**whose, **shared}, table.first_of(f"{lab}_date", "date")
        if dated_by != "date":
            own = {n: c for n, c in whose.items() if n.endswith("_id")} | table.when(dated_by)
            own |= shared
        if f"{lab}_status" in table:
            own["status"] = table[f"{lab}_status"].words(terminology.result_status, _STATUSES)
        own["status"], counts = _judged(table, own, table[lab], everywhere)
        read = _read(table, lab, None, everywhere, counts)
        own |= {"test": np.full(len(table), lab, TEXT), "value": read[lab]}
        own["bound"] = read.get(f"{lab}_bound", blank(len(table), NUMBER))
        if "reference" in own:
            own["reference"] = _of_tests(own["reference"], own["test"])
        table.require(dated_by, own["date"], counts & ~np.isnan(read[lab]))
        results.append((own, table[lab].filled))
    return Table.concat([table.sound(*each) for each in results]), _may_count(table, shared)


def marked_by(table: CentreTable, role: str) -> Bools:
    """The rows that the column of a role sets apart from ordinary ones."""
    column = table[role]
    if role == "order_status":
        return column.parse(terminology.result_status, TEXT) == Status.CANCELLED.value
    if role == "valid_until":  # the current version is valid until 2100, or has no end
        return table.dates(role) < np.datetime64("2099-01-01")
    if role == "cancelled":  # a date or a reason cancels, as yes does
        return column.parse(lambda text: vocabulary.WORDS[role].get(key(text), 1), NUMBER) == 1
    return column.yes_no() == (role != "stands")


def _tests(table: CentreTable, values: CellColumn) -> tuple[Column, list[Test]]:
    """A number for each row, and the test that each number stands for."""
    (by_name, names), (by_code, coded) = (distinct(table[role].cells) for role in ("test", "code"))
    width = len(coded) + 1
    pairs, codes = np.unique((by_name + 1) * width + by_code + 1, return_inverse=True)
    name_of, code_of = ["", *map(tidy, names)], ["", *map(tidy, coded)]
    tests, faults = [Test(OTHER_TEST)] * len(pairs), {}
    for number, (pair, count) in enumerate(zip(pairs, np.bincount(codes).tolist(), strict=True)):
        name, code = name_of[pair // width], code_of[pair % width]
        try:
            tests[number] = _test(name[:200], code[:200], table)
        except Unreadable as fault:
            faults[number] = name or code, f"{shown(name or code)} {fault}"
        if tests[number].name == OTHER_TEST:
            table.reading.problems.unknown_codes[f"test {shown(name or code)}"] += count
    role, unnamed = table.first_of("test", "code"), (by_name < 0) & (by_code < 0) & values.filled
    table.flag(role, unnamed, "is empty. Name the test, or remove the row.")
    table.rows.flag_words(table[role].header, role, codes, faults)
    return codes, tests


def _test(name: str, code: str, table: CentreTable) -> Test:
    """A known code says what was measured, unless the name says that it is another test."""
    header = key(table["code"].header)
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
    if kept := [own for own in table.reading.keep if key(own) == key(name)]:
        return Test(kept[0])
    if lab := terminology.resembles_lab(name or code):
        raise Unreadable(f'may or may not be {lab} in blood. Translate it to "{lab}" or "other".')
    return Test(OTHER_TEST)


def _qualifiers(table: CentreTable, wanted: Bools, specimens: Texts) -> dict[str, Column]:
    """What the table says of each result, beside the `specimens` that tests' names state."""
    stated, status = blank(len(table), TEXT), blank(len(table), TEXT)
    if "specimen" in table:
        expected = "serum, whole blood or other"
        stated[wanted] = table["specimen"].take(wanted).words(terminology.specimen_of, expected)
        table.relies_on(fluid := stated == OTHER_SPECIMEN, "specimen")
        specimens = np.where(fluid | is_missing(specimens), stated, specimens)
    if "order" in table:
        table["order"].take(wanted & is_missing(specimens)).translate(_order_of_fluid)
        fluid = wanted & (table.quietly()["order"].translate(_order_of_fluid) == OTHER_SPECIMEN)
        disputed = fluid & ~is_missing(stated) & (stated != OTHER_SPECIMEN)
        table.relies_on(fluid := fluid & ~table.disbelieved("order", disputed, "specimen"), "order")
        specimens = np.where(fluid, OTHER_SPECIMEN, specimens)
    if "result_status" in table:
        column = table["result_status"]
        status[wanted] = column.take(wanted).words(terminology.result_status, _STATUSES)
        if "result_id" in table:  # another test's status shows that a lab was recoded
            status[~wanted] = column.take(~wanted).parse(terminology.result_status, TEXT)
        table.relies_on(~is_missing(status) & (status != Status.FINAL.value), "result_status")
    for role in filter(table.__contains__, _MARKS):
        marked = marked_by(table, role) & wanted
        if role == "order_status":
            final = (status == Status.FINAL.value) | (status == Status.CORRECTED.value)
            marked &= ~table.disbelieved(role, marked & final, "result_status")
        status[marked] = _MARKS[role].value
        table.relies_on(marked, role)

    columns: dict[str, Column] = {"specimen": specimens, "status": status}
    if "version" in table:
        columns["version"] = table.numbers("version")
    if table.has_any("result_id", "order_id"):
        columns["reference"] = table[table.first_of("result_id", "order_id")].identifiers()
    if "issued" in table:
        columns["issued"] = seconds_of(*table.moments("issued"))
    return columns


def _order_of_fluid(text: str) -> str | None:
    if key(text) == OTHER_SPECIMEN or terminology.names_fluid(text):
        return OTHER_SPECIMEN
    if terminology.may_name_fluid(text):
        raise Unreadable('may or may not be a test of blood. Translate it to "serum" or "other".')
    return None


def _of_tests(references: Texts, tests: Texts) -> Texts:
    """Identifiers of single results, from one that the results of an order share."""
    pairs = zip(references.tolist(), tests.tolist(), strict=True)
    return np.array([shared and f"{shared}/{test}" for shared, test in pairs], dtype=TEXT)


def _with_one_unit(table: CentreTable, counts: Bools) -> CentreTable:
    """The table with OMOP's code for a unit where it has no other. The two must agree."""
    if "unit_code" not in table:
        return table
    written, coded, choice = table["unit"], table["unit_code"], table.binding.choice
    one, other = (table.quietly()[role].parse(_unit, TEXT) for role in ("unit", "unit_code"))
    choices = (
        choice(
            f'go by {coded.header!r} (unit = "", value = "")', columns={"value": "", "unit": ""}
        ),
        choice(f'go by {written.header!r} (unit_code = "")', columns={"unit_code": ""}),
    )
    differ = counts & ~is_missing(one) & ~is_missing(other) & (one != other)
    written.flag(differ, f"is not the unit that {coded.header} gives.", Question("", choices))
    is_coded = pl.Series(~is_missing(other) & is_missing(one))
    units = coded.cells.cast(pl.String).zip_with(is_coded, written.cells.cast(pl.String))
    return table.holding(**{**table.columns, "unit": written.holding(units)})


def _unit(text: str) -> str | None:
    name = vocabulary.unit_key(text.removesuffix(".0")).replace("meql", "mmoll")
    return name if vocabulary.is_unit(name) and name != "ratio" else None


def _may_count(table: CentreTable, said: Mapping[str, Column]) -> Bools:
    """The rows whose values must be right, as they may reach the record."""
    idle = [Status.SUPERSEDED, Status.CANCELLED]
    counts = said["specimen"] != OTHER_SPECIMEN
    for status in idle if table.reading.options.preliminary else [*idle, Status.PRELIMINARY]:
        counts &= said["status"] != status.value
    return counts


def _judged(
    table: CentreTable, said: Mapping[str, Column], values: CellColumn, tests: Column
) -> tuple[Texts, Bools]:
    """Each result's status and whether it may count, given the others of its draw and test."""
    status, worded = said["status"], _says_cancelled(values)
    if not (corrected := status == Status.CORRECTED.value).any() and not worded.any():
        return status, _may_count(table, said)
    roles = [role for role in ("listing_id", "patient_id", "date", "time") if role in table]
    draws = pl.DataFrame({"test": tests, **{r: table[r].cells.to_physical() for r in roles}})
    draw = draws.hash_rows().to_numpy()
    if worded.any():  # a result that stands beside "CANCELLED" is that of a repeated order
        alone = worded & ~np.isin(draw, draw[values.matches(_MEASURED)])
        status, corrected = np.where(alone, Status.CANCELLED.value, status), corrected & ~alone
    replaced = np.isin(draw, draw[corrected]) & ~corrected  # which may well be absurd
    return status, _may_count(table, {**said, "status": status}) & ~replaced


def _says_cancelled(column: CellColumn) -> Bools:
    def says(texts: pl.Series) -> pl.Series:
        words = texts.filter(texts.str.contains(r"^\p{L}")).to_list()
        return texts.is_in([word for word in words if meaning_of("value", word[:200])])

    return each(column.cells, says)


def _value_cells(table: CentreTable) -> CellColumn:
    """Each result as text, which may have a bound; or as the number beside it, if it has none."""
    if "value" not in table or "number" not in table:
        return table[table.first_of("value", "number")]
    text, numbers = table["value"], table["number"].cells.cast(pl.String)
    stands = text.matches(_MEASURED) | ~table["number"].filled | _says_cancelled(text)
    return text.holding(text.cells.cast(pl.String).zip_with(pl.Series(stands), numbers))


def _read(
    table: CentreTable, name: str, unit: str | None, rows: Bools, counts: Bools
) -> dict[str, Column]:
    """A test's values in some rows. A fault in a row that does not count only loses the value."""
    columns = {name: blank(len(table), FIELDS[name].dtype if name in FIELDS else NUMBER)}
    roles = filter(table.__contains__, (name, f"{name}_unit", f"{name}_bound"))
    table = table.holding(**{role: table[role] for role in roles})
    for some, is_heard in ((rows & ~counts, False), (rows & counts, True)):
        if some.any():
            part = table.take(some) if is_heard else table.take(some).quietly()
            read = part.field(name, unit=unit) if name in FIELDS else {name: read_kept(part, name)}
            for field, values in read.items():
                if field not in columns or columns[field].dtype != values.dtype:
                    columns[field] = blank(len(table), values.dtype)
                columns[field][some] = values
    return columns
