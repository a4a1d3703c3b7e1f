"""Whole deliveries, in the style of several systems, give the list that was worked out for them."""

import csv
import random
from datetime import date

import pytest

import waitlist
from tests.adapters.readers.centre.styles import HOSPITAL, LAST, STYLES, delivery
from waitlist.domain.errors import BadInput
from waitlist_adapters.exports.layouts import write_extract

FIRST = "2025-06-02"


def expected(day):
    with (HOSPITAL / f"expected-{day}.csv").open() as file:
        return {row.pop("listing_id"): row for row in csv.DictReader(file)}


def listed(centre):
    def as_written(row):
        numbers = ("days", "meld3", "active", "dialysis", "exception")
        written = {name: str(int(row[name] or 0)) for name in numbers}
        return written | {"patient_id": row["patient_id"], "outcome": row["outcome"]}

    return {row["listing_id"]: as_written(row) for row in centre.listings()}


def saved(tables, folder):
    folder.mkdir()
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    return folder


def test_the_sample_hospital_needs_no_mapping_and_is_scored_without_a_model(tmp_path):
    with waitlist.connect(tmp_path / "w.db") as centre:
        for day in (FIRST, LAST):
            centre.ingest(HOSPITAL / day, extracted_on=day)

            assert listed(centre) == expected(day)

        # Four deaths and six transplants in under a year cannot give a centre's rates.
        with pytest.raises(waitlist.TooFewEvents, match=r"have 10.*models import"):
            centre.train()
        risks = {
            row["listing_id"]: row["death_without_transplant_90"] for row in centre.score(on=LAST)
        }
        page = centre.report(tmp_path / "report", on=LAST)

        assert risks.keys() == {
            n for n, row in expected(LAST).items() if row["outcome"] == "waiting"
        }
        assert all(0 < risk < 1 for risk in risks.values())
        assert min(risks) in page.read_text()
        assert centre.verify()


def test_a_simulated_list_is_the_same_as_a_hospital_exports_it(tmp_path):
    extract, found = waitlist.simulate(150, seed=0, until=date(2026, 1, 1)).extract, []
    compared = ["outcome", "days", "meld3", "active", "exception", "status_1", "allocation_score"]
    for layout in ("centre", "hospital"):
        with waitlist.connect(tmp_path / f"{layout}.db") as centre:
            files = write_extract(extract, tmp_path / layout, layout)
            centre.ingest(*files, extracted_on=extract.extracted_on)
            found.append({r["listing_id"]: [r[n] for n in compared] for r in centre.listings()})

    assert found[0] == found[1]
    assert any(row[-1] for row in found[0].values())


def test_its_files_may_come_one_at_a_time(tmp_path):
    with waitlist.connect(tmp_path / "w.db") as centre:
        for file in sorted((HOSPITAL / LAST).iterdir()):
            centre.ingest(file, extracted_on=LAST)

        assert listed(centre) == expected(LAST)


@pytest.mark.parametrize("style", STYLES)
def test_other_systems_need_one_accept(style, tmp_path):
    with waitlist.connect(tmp_path / "w.db") as centre:
        for day in (FIRST, LAST):
            folder = saved(style(**delivery(day)), tmp_path / day)
            centre.ingest(folder, extracted_on=day, accept=day == FIRST)
        found, wanted = listed(centre), expected(LAST)

    assert {k: row | {"patient_id": row["patient_id"][-8:]} for k, row in found.items()} == wanted


#: Other headers for the sample's columns, of which some say nothing and some mislead.
HEADERS = {
    "PAT_MRN_ID": "MRN|Patient Ref|chart|id",
    "EPISODE_ID": "Listing Key|ep|Case ID",
    "BIRTH_DATE": "DOB|bdate|Date",
    "SEX": "Gender|x1|Status",
    "Organ": "Program|Type|x2",
    "Referral Date": "Evaluation Date|x3",
    "Center Waitlist Date": "UNOS Listing Dt|Start|Date Activated",
    "Waitlist Status": "Status|State|x4",
    "Removal Date": "End Date|Closed On|x5",
    "Removal Reason": "Reason|Disposition|x6",
    "DEATH_DATE": "DOD|Deceased On|x7",
    "COMPONENT_NAME": "Name|Description|Code",
    "ORD_VALUE": "Result|Reading|y1",
    "REFERENCE_UNIT": "UOM|y2|Measure",
    "SPECIMN_TAKEN_TIME": "When|Drawn|Result Date",
    "SPECIMEN_TYPE": "Source|Type|y3",
    "RESULT_STATUS": "Status|Outcome|y4",
    "Status Date": "Date|As Of",
    "Treatment Date": "Date|Service Dt",
    "Modality": "Type|Procedure|z1",
    "Approval Date": "Date|Start Date",
    "Exception Type": "Category|Diagnosis",
    "Exception Score": "Score|MELD|z2",
}


def varied(seed):
    """The last delivery under other names, with its columns and rows shuffled."""
    chance, tables = random.Random(seed), {}
    names = {old: chance.choice(new.split("|")) for old, new in HEADERS.items()}
    names = {old: new for old, new in names.items() if chance.random() < 0.4}
    for number, (file, table) in enumerate(delivery().items()):
        for old in table.columns:
            table = table.rename({old: names[old]}) if names.get(old, old) not in table else table
        table = table.select(chance.sample(table.columns, table.width))
        tables[chance.choice([file, f"extract {number}"])] = table.sample(
            fraction=1, shuffle=True, seed=seed
        )
    return tables


def unnamed(listings):
    """Without a column for it, a listing is named after its patient."""
    return sorted(sorted(row.items()) for row in listings.values())


def test_any_headers_in_any_order_give_the_right_list_or_a_refusal(tmp_path):
    read = 0
    for seed in range(16):
        with waitlist.connect(tmp_path / f"{seed}.db") as centre:
            try:
                folder = saved(varied(seed), tmp_path / str(seed))
                centre.ingest(folder, extracted_on=LAST, accept=True)
            except BadInput:
                continue
            read += 1
            found = unnamed(listed(centre))

        assert found == unnamed(expected(LAST)), seed
    assert read >= 5
