"""The user's own columns keep one kind, so that one listing's value cannot alter another's."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

import waitlist
from tests.fixtures.files import table

MARCH = date(2021, 3, 2)


def protime(value):
    return table(f"listing_id,date,protime\n007,2021-03-01,{value}")


def test_typed_text_joins_a_column_of_numbers_as_a_number(centre):
    centre.ingest(protime(12.5), keep="protime")
    centre.update("L2", date=MARCH, protime="13")
    column = centre.history().updates["protime"]
    assert column[~np.isnan(column)].tolist() == [12.5, 13]


def test_text_in_a_column_of_numbers_is_refused(centre):
    centre.ingest(protime(12.5), keep="protime")
    with pytest.raises(waitlist.BadInput, match="protime: 'haemolysed' is not a number"):
        centre.ingest(protime("haemolysed"), keep="protime")


def test_numbers_join_a_column_of_text_as_text(centre):
    centre.ingest(protime("long"), keep="protime")
    centre.update("L2", date=MARCH, protime=13)
    assert set(centre.history().updates["protime"]) == {None, "long", "13"}


@pytest.mark.parametrize("name", ["extra", "lab_age", "severity", "inr_trend", "death_30"])
def test_a_column_named_like_a_computed_one_is_refused(centre, name):
    with pytest.raises(waitlist.BadInput, match="computed column"):
        centre.ingest(table(f"listing_id,date,{name}\n007,2021-03-01,abc"), keep=name)


def test_forecast_reads_a_models_kept_columns_without_being_told(cli, tmp_path):
    random = np.random.default_rng(0)
    frailty = random.uniform(0, 3, 300)
    days = random.exponential(400 * np.exp(-frailty)).astype(int) + 1
    past = pd.DataFrame(
        {"listing_id": range(300), "listed_on": date(2010, 1, 1), "frailty": frailty}
    )
    past = past.assign(removed_on=np.datetime64("2010-01-01") + days, outcome="death")
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(past, keep="frailty")
        centre.train()
    (tmp_path / "new.csv").write_text("age,sex,frailty\n50,F,0.2\n50,F,2.8\n")
    fit, frail = cli(
        "forecast", tmp_path / "new.csv", "--db", tmp_path / "centre.db", "--format", "json"
    ).rows
    # The true chances are 1 - exp(-30 exp(frailty) / 400): 9% and 71%.
    assert (fit["death_30"], frail["death_30"]) == pytest.approx((0.09, 0.71), abs=0.1)


def two_extracts(centre, name):
    """A kept column in the table of labs, beside an INR that the second extract corrects."""
    for day, inr in (("2021-02-01", 1.5), ("2021-02-02", 1.6)):
        labs = f"listing_id,date,inr,{name}\nL1,2021-01-05,{inr},77\nL1,2021-01-06,2,78"
        listed = table("listing_id,listed_on\nL1,2021-01-01")
        centre.ingest(listed, table(labs), keep=name, extracted_on=day)


@pytest.mark.parametrize("name", ["test", "kind", "slot", "revised", "self"])
def test_a_column_may_have_a_name_that_results_use_too(name):
    with waitlist.connect(":memory:") as centre:
        two_extracts(centre, name)
        updates = centre.history().updates
    assert (updates["inr"].tolist(), updates[name].tolist()) == ([1.6, 2], [77, 78])


@pytest.mark.parametrize("name", ["fingerprint", "into", "alive_until"])
def test_a_column_is_refused_if_the_store_would_lose_it(name):
    with (
        waitlist.connect(":memory:") as centre,
        pytest.raises(waitlist.BadInput, match="rename yours"),
    ):
        two_extracts(centre, name)
