"""The auditors' views, and the questions that the manual answers with them."""

import re
from datetime import date, datetime
from pathlib import Path

import pytest

from tests.fixtures.files import table

MANUAL = Path(__file__).parents[3] / "docs" / "reference" / "audit.md"
DRAWN, MARCH = date(2021, 2, 20), date(2021, 3, 2)


@pytest.fixture
def ask(sql):
    """Rows with dates and times as text, as SQLite gives them."""

    def plain(value):
        return value.isoformat() if hasattr(value, "isoformat") else value

    return lambda query: [tuple(map(plain, row)) for row in sql(query)]


def test_the_manuals_five_questions(centre, ask):
    centre.score(on=MARCH)
    centre.update("L2", date=DRAWN, inr=1.4, reason="Typing error", author="ann")
    centre.withdraw("L2", "sodium", date=DRAWN, reason="Haemolysed", author="bob")
    centre.correct("L3", outcome="death", removed_on=date(2021, 2, 1), reason="Letter")

    queries = re.findall(r"^```sql\n(.*?)^```", MANUAL.read_text(), re.DOTALL | re.MULTILINE)

    day = "2021-02-20"
    assert list(map(ask, queries)) == [
        [
            (day, "albumin", 3.8),
            (day, "bilirubin", 2.5),
            (day, "creatinine", 1.2),
            (day, "inr", 1.4),
        ],
        [(day, "inr", 1.0, "ann", "Typing error"), (day, "sodium", 131, "bob", "Haemolysed")],
        [(day, "inr", 1.0), (day, "sodium", 131)],
        [("L2",)],
        [("L3", "too_sick", "death", "tester", "Letter")],
    ]


def test_results_have_their_times_and_a_duplicate_listing_shows_none(centre, ask):
    centre.ingest(
        table("listing_id,patient_id,listed_on,age,sex\nL4,BERT-4,2021-01-11,55,M"),
        changes_only=True,
    )
    centre.update("L4", date=datetime(2021, 3, 1, 8, 30), inr=2.2)
    centre.merge("BERT-4", "BERT-2")

    results = "SELECT listing_id, drawn_on, drawn_at, value FROM waitlist_current_results"
    assert ask(f"{results} WHERE test = 'inr' AND listing_key IN (2, 4) ORDER BY 2") == [
        ("L2", "2021-02-20", None, 1.0),
        ("L2", "2021-03-01", "08:30:00", 2.2),
    ]
    assert ask("SELECT count(*) FROM waitlist_current_listings") == [(3,)]


def test_a_listing_shows_its_facts(empty, ask):
    columns = "listing_id,listed_on,birth_date,sex,blood_type,diagnosis,removed_on,outcome,died_on"
    values = "L1,2021-01-04,1960-01-04,F,AB,PSC,2021-02-01,too_sick,2021-02-09"
    empty.ingest(table(f"{columns}\n{values}"))
    assert ask(f"SELECT {columns} FROM waitlist_current_listings") == [tuple(values.split(","))]


def test_an_event_shows_until_it_is_withdrawn(centre, ask):
    centre.update("L2", date=DRAWN, referral="referred")
    centre.update("007", date=DRAWN, referral="declined")
    centre.withdraw("007", "referral", date=DRAWN)
    events = ask("SELECT listing_id, kind, starts_on, text, batch FROM waitlist_current_events")
    assert events == [("L2", "referral", "2021-02-20", "referred", 2)]
