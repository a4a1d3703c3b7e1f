"""Results that a later dump of the same period no longer holds."""

import itertools
from datetime import date

import pytest

import waitlist
from tests.fixtures.files import LISTINGS, latest, table

FIRST, WRONG = "ANNA-1,2021-02-01,creatinine,1.1", "ANNA-1,2021-02-20,creatinine,5.0"
OTHER = "BERT-2,2021-02-21,creatinine,1.3"


@pytest.fixture
def centre():
    with waitlist.connect(":memory:") as centre:
        centre.ingest(table(LISTINGS), extracted_on=date(2021, 3, 1))
        yield centre


@pytest.fixture
def dump(centre, tmp_path):
    def send(day, *rows, complete=None, **options):
        (path := tmp_path / "labs.csv").write_text("\n".join(["MRN,date,test,value", *rows]))
        if complete:
            options["mapping"] = {"files": {"labs.csv": {"complete": complete}}}
        return centre.ingest(path, extracted_on=date(2021, 3, day), **options)

    return send


def test_it_is_asked_about_once_and_stands_unless_the_table_is_complete(centre, dump):
    dump(2, FIRST, WRONG)
    with pytest.raises(waitlist.BadInput, match="creatinine of 5 on 2021-02-20"):
        dump(3, FIRST, OTHER)
    dump(3, FIRST, OTHER, accept=True)
    dump(4, FIRST)
    assert [latest(centre, name)["creatinine"] for name in ("007", "L2")] == [5, 1.3]


def test_it_leaves_a_complete_table_and_may_come_back(centre, dump):
    dump(2, FIRST, WRONG)
    seen = []
    for day, rows in enumerate([[FIRST], [FIRST], [FIRST, WRONG], [FIRST]], start=3):
        withdrawn = dump(day, *rows, complete=True).withdrawn
        seen.append((withdrawn, latest(centre, "007")["creatinine"]))
    assert seen == [(1, 1.1), (0, 1.1), (0, 5), (1, 1.1)]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_complete_dumps_give_the_same_record_in_any_order(centre, dump, order):
    dumps = [(2, FIRST), (3, FIRST, WRONG), (4, FIRST, OTHER)]
    for number in order:
        dump(*dumps[number], complete=True)
    assert [latest(centre, name)["creatinine"] for name in ("007", "L2")] == [1.1, 1.3]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize(
    ("name", "header", "dumps", "field", "expected"),
    [
        ("statuses", "status", [["26,Inactive"], ["22,Inactive", "24,Active"]], "active", 1),
        ("dialysis", "modality", [["26,HD"], ["27,HD"]], "dialysis", 0),
    ],
)
def test_a_status_or_a_treatment_whose_date_is_corrected_leaves_a_complete_table(
    centre, tmp_path, order, name, header, dumps, field, expected
):
    centre.ingest(table("MRN,date,creatinine\nANNA-1,2021-02-28,2"))
    path, mapping = tmp_path / f"{name}.csv", {"files": {f"{name}.csv": {"complete": 60}}}
    for number in order:
        rows = [f"ANNA-1,2021-02-{row}" for row in dumps[number]]
        path.write_text("\n".join([f"MRN,date,{header}", *rows]))
        centre.ingest(path, extracted_on=date(2021, 3, 2 + number), mapping=mapping)
    assert latest(centre, "007")[field] == expected


def test_what_leaves_a_rolling_window_by_age_stays(centre, dump):
    dump(2, FIRST, WRONG, complete=30)
    assert dump(10, WRONG, OTHER).withdrawn == 0
    assert len(centre.history().updates) == 3


def test_a_changed_value_and_another_tables_results_have_not_vanished(centre, dump):
    centre.ingest(table("MRN,date,inr\nANNA-1,2021-02-10,2"))
    dump(2, FIRST, WRONG)
    assert dump(3, FIRST, WRONG.replace("5.0", "1.5"), complete=True).withdrawn == 0
    assert [latest(centre, "007")[name] for name in ("creatinine", "inr")] == [1.5, 2]


@pytest.mark.parametrize("how", ["hold", "skip_bad"])
def test_a_row_that_cannot_be_read_tonight_has_not_vanished(centre, dump, how):
    dump(2, FIRST, WRONG, OTHER, complete=True)
    assert dump(3, FIRST, WRONG.replace("02-20", "02-x"), OTHER, **{how: True}).withdrawn == 0
