from pathlib import Path

SAMPLES = Path(__file__).parents[2] / "data" / "samples" / "centre"


def facts(table):
    """Each row as a dict, without its missing values or its place in a file."""
    rows = table.drop("file", "line", "table").records()
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def column(table, name):
    """A column as a list, with dates as ISO text and None for missing."""
    values = [row[name] for row in table.select([name]).records()]
    return [value.isoformat() if hasattr(value, "isoformat") else value for value in values]


def updates(header, *cells):
    """An updates file with one more column, and a row for each of its cells."""
    rows = [f"L{number};2021-03-02;{cell}" for number, cell in enumerate(cells, start=1)]
    return "\n".join([f"listing_id;date;{header}", *rows])


def listings(header, *cells):
    """A listings file with more columns, and a row for each of their cells."""
    return updates(header, *cells).replace(";date;", ";listed_on;", 1)


def dated(*dates):
    rows = [f"L{number};{day};1.2" for number, day in enumerate(dates, start=1)]
    return "\n".join(["listing_id;date;inr", *rows])
