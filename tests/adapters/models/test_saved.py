"""A saved default model of a waiting list keeps giving its forecasts, from the record up.

A failure means that a feature's definition or the serving of format 2 has changed. That would break
every stored model and the replay of its runs.
"""

import json
import pickle
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

import waitlist
from waitlist.domain.features import features_on
from waitlist.domain.history import History
from waitlist.domain.table import DATE, TEXT, Table
from waitlist_adapters.models import ModelBackends

SAVED = Path(__file__).parent / "saved" / "format_2"
DAYS = [30, 365]


def chances(model):
    """Of one made-up candidate who slowly worsens over 24 draws, on four days of their wait."""
    draw = np.arange(24)
    facts = {"source": "made up", "listing_id": "L1", "sex": "F", "blood_type": "B"}
    listings = Table({name: np.array([value], TEXT) for name, value in facts.items()})
    listings = listings.assign(listed_on=np.zeros(1, DATE), age=np.array([58.0]))
    updates = {
        "listing": 0 * draw,
        "date": (40 * draw - draw**2 // 2).astype(DATE),
        "bilirubin": 2 + draw / 3 + draw % 3,
        "inr": 1.2 + draw / 30,
        "creatinine": 0.9 + draw % 4 / 5,
        "sodium": 138 - draw / 2,
        "albumin": np.where(draw % 5 == 4, np.nan, 3.4 - draw / 25),
        "karnofsky": np.where(draw % 3, np.nan, 80 - 10 * (draw // 6)),
    }
    on = np.array([0, 100, 160, 660], DATE)
    rows = features_on(History(listings, Table(updates)), np.zeros(4, int), on, model.features)
    return model.chances(rows, DAYS)


def test_a_model_of_format_2_gives_the_forecasts_that_it_gave_when_saved():
    found = chances(ModelBackends().load((SAVED / "default.safetensors").read_bytes()))
    then = json.loads((SAVED / "chances.json").read_text())
    assert list(found) == list(then)
    assert_allclose(list(found.values()), list(then.values()), atol=1e-10)


def test_a_model_pickles_whatever_else_a_host_has_registered():
    waitlist.register_model("unpicklable", waitlist.Formula(["inr"], lambda rows: rows["inr"]))
    model = waitlist.load_model(SAVED / "default.safetensors")
    assert pickle.loads(pickle.dumps(model)).features == model.features
