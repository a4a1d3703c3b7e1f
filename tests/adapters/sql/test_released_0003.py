"""The database and the model file of release 0.3.0, which `released/make_0003.py` made."""

import json
from datetime import date

import pytest

import waitlist
from tests.adapters.sql.test_released import RELEASED, unzipped


@pytest.fixture
def then():
    return json.loads((RELEASED / "0003.json").read_text())


@pytest.fixture
def restored(empty, tmp_path):
    empty.restore(unzipped("0003", tmp_path / "backup.db"))
    return empty


def test_it_verifies_replays_and_holds_what_it_held(restored, then):
    checked = restored.verify(then["head"])
    assert checked
    assert checked.head == then["head"]
    assert restored.models()["model"].tolist() == ["cox", "rsf", "deephit", "default"]
    assert restored.runs()["run_id"][-1] == then["last"]
    assert all(restored.replay(run) for run in restored.runs()["run_id"])
    assert "days_gained" in restored.run(then["benefit"])
    assert [meeting["on"] for meeting in restored.meetings()] == [date(2024, 3, 1)]
    assert len(restored.held()) == 1

    again = f"patient_id,date,inr,protime\n{then['erased']},2024-03-02,2.4,12.5".encode()
    assert restored.ingest(again).notes.left_out == {"rows of erased patients": 1}
    assert restored.verify(then["head"])


def test_its_model_file_forecasts_what_it_did(then, tmp_path):
    with waitlist.connect(unzipped("0003", tmp_path / "centre.db")) as centre:
        centre.upgrade()
        given, gains = centre.run(then["last"]), centre.run(then["benefit"])
        centre.use_model(1)
        centre.import_model(RELEASED / "model-3.safetensors")
        assert centre.score(on=given.entry.on)["death_91"] == pytest.approx(given["death_91"])
        again = centre.benefit(on=gains.entry.on)
        assert again["days_gained"] == pytest.approx(gains["days_gained"])
