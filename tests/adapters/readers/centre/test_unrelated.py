"""Columns, words and tables that say nothing of a forecast never change the record."""

import random
from datetime import date
from functools import reduce
from itertools import cycle, islice

import polars as pl
import pytest

from tests.adapters.readers.centre import extras
from waitlist.domain.contract import Contract
from waitlist.domain.ports.reader import ReadOptions
from waitlist.domain.questions import Unanswered, combined
from waitlist.record.unstored import history_of
from waitlist_adapters.readers import FileReader

MRNS = [f"0{number}1745" for number in range(6)]
LABS = [("Bilirubin", "mg/dL"), ("INR", ""), ("Creatinine", "mg/dL"), ("Sodium", "mmol/L")]
VALUES = ["3.1", "1.6", "1.1", "134"]


def table(rows=6, **columns):
    """Each column's values, which are separated by bars, repeat down the table."""
    cells = {name: islice(cycle(values.split("|")), rows) for name, values in columns.items()}
    return pl.DataFrame({name: [cell or None for cell in own] for name, own in cells.items()})


def hospital():
    """Six candidates, of whom one is inactive and one has died, with every kind of table."""
    whose = "|".join(MRNS)
    listings = {"MRN": whose, "Listing Date": "2025-01-06", "DOB": "1965-04-14", "Sex": "F|M"}
    listings |= {"Status": "Active|Active|Inactive|Active|Active|Removed"}
    listings |= {"Removal Date": "|||||2025-05-25", "Removal Reason": "|||||Died"}
    results = {"MRN": "|".join(mrn for mrn in MRNS for _ in LABS), "Collected": "2025-05-12 08:00"}
    results |= {"Test": "|".join(name for name, _ in LABS), "Result": "|".join(VALUES)}
    results |= {"Unit": "|".join(unit for _, unit in LABS)}
    return {
        "candidates": table(**listings),
        "labs": table(24, **results),
        "status_history": table(MRN=whose, Date="2025-02-03", Status="Active|Active|Inactive"),
        "dialysis": table(4, MRN=f"{MRNS[0]}|{MRNS[0]}|{MRNS[1]}", Date="2025-05-08|2025-05-10"),
        "exceptions": table(3, MRN=whose, Start="2025-03-03", Score="27"),
    }


def plain():
    """The least that a centre can send, which leaves the most roles open."""
    whose = "|".join(MRNS)
    labs = dict(zip(["bilirubin", "inr", "creatinine", "sodium"], VALUES, strict=True))
    return {
        "candidates": table(MRN=whose, listed_on="2025-01-06"),
        "labs": table(MRN=whose, date="2025-05-12", **labs),
    }


def additions(clean):
    """Each ordinary extra, as its name and a function that adds it to a delivery."""

    def column(name, header, values):
        return lambda t: t | {name: t[name].hstack(table(len(t[name]), **{header: values}))}

    def test(name, value, unit):
        rows = table(MRN="|".join(MRNS), Collected="2025-05-13", Test=name, Result=value, Unit=unit)
        return lambda t: t | {"labs": pl.concat([t["labs"], rows], how="diagonal_relaxed")}

    def whole(name, columns):
        return lambda t: t | {name: table(MRN="|".join(MRNS), **columns)}

    for name in clean:
        own = {"candidates": extras.OF_LISTINGS, "labs": extras.OF_RESULTS}
        for header, values in own.get(name, extras.OF_EVENTS).items():
            yield f"{name}: {header}", column(name, header, values)
    for name, value, unit in extras.TESTS if "Test" in clean["labs"] else ():
        yield name, test(name, value, unit)
    yield from ((name, whole(name, columns)) for name, columns in extras.TABLES.items())


def read(tables, folder, **options):
    folder.mkdir()
    for name, rows in tables.items():
        rows.write_csv(folder / f"{name}.csv")
    return FileReader().read([folder], ReadOptions(extracted_on=date(2025, 6, 2), **options))


def read_in_a_hurry(tables, folder, **options):
    """Take the proposals, and say "not read" where there is none. Gives whether it asked, too."""
    try:
        extract = read(tables, folder, accept=True, **options)
    except Unanswered as refusal:
        mapping = reduce(combined, (question.choices[-1].mapping for question in refusal.questions))
        return read(tables, folder / "again", accept=True, mapping=mapping, **options), True
    return extract, bool(extract.notes.accepted)


def record(extract):
    history = history_of(extract)
    return [*history.listings.records()], [*history.updates.records()]


def test_one_at_a_time_few_are_asked_about_and_none_is_read(tmp_path):
    clean, asked = plain(), []
    expected, added = record(read(clean, tmp_path / "clean")), dict(additions(clean))
    for number, (name, add) in enumerate(added.items()):
        extract, asks = read_in_a_hurry(add(clean), tmp_path / str(number))

        assert record(extract) == expected, name
        asked += [name] if asks and name not in extras.TABLES else []
    assert len(asked) <= (len(added) - len(extras.TABLES)) / 5, asked


@pytest.mark.parametrize("later", [False, True], ids=["first night", "later night"])
@pytest.mark.parametrize("accept", [False, True], ids=["asking", "accepting"])
@pytest.mark.parametrize("delivery", [hospital, plain])
def test_several_together_change_nothing_on_any_night(delivery, accept, later, tmp_path):
    clean = delivery()
    first, added = read(clean, tmp_path / "clean"), [add for _, add in additions(clean)]
    options = {"hold": later, "contract": first.contract if later else Contract()}
    random.Random(accept + 2 * later).shuffle(added)
    for start in range(0, len(added), 20):
        tables = clean
        for add in added[start : start + 20]:
            tables = add(tables)
        try:
            folder = tmp_path / str(start)
            if accept:
                extract, _ = read_in_a_hurry(tables, folder, **options)
            else:
                extract = read(tables, folder, **options)
        except Unanswered:
            assert not (accept or later)
            continue

        assert record(extract) == record(first)
        assert {row.table.removesuffix(".csv") for row in extract.held} <= extras.TABLES.keys()
