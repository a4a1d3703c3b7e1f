"""How `0003.db.gz`, `model-3.safetensors` and `0003.json` are made: `python THIS.py`.

It is run once, under release 0.3.0. The list is simulated. The database holds a kept column, typed
changes, a model of each backend with a run of each, a meeting, a run of `benefit`, a held row and
an erasure. `0003.json` has what that release answered.
"""

import gzip
import json
import sys
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import time_machine

import waitlist

LAST_NIGHT = date(2024, 3, 1)
#: Small models keep the file small.
SETTINGS = {"cox": {}, "rsf": {"trees": 2}, "deephit": {"networks": 1, "steps": 50}, "default": {}}


def labs(day, patient, inr):
    return f"patient_id,date,inr,protime\n{patient},{day},{inr},12.5".encode()


def fill(centre, clock):
    centre.ingest(waitlist.simulate(600, seed=3, until=LAST_NIGHT).extract)
    centre.score()
    for model, settings in SETTINGS.items():
        centre.train(model, settings=settings)
        waiting = centre.score()["listing_id"]
    patients = [centre.patient(name).patient_id for name in waiting[:4]]
    centre.update(waiting[0], referral="referred", reason="Meeting")
    centre.close_meeting()

    clock.shift(timedelta(1))
    centre.ingest(labs(date.today(), patients[0], 2.4), keep=["protime"])
    centre.ingest(labs(date.today() + timedelta(365), patients[1], 1.9), hold=True)
    centre.correct(waiting[2], blood_type="AB", reason="Typed again")
    centre.update(waiting[2], creatinine=7.77)
    centre.withdraw(waiting[2], "creatinine", date=date.today())
    centre.score()
    gains = centre.benefit()
    centre.erase(patients[3])
    return {"erased": patients[3], "benefit": gains.id, "last": centre.score().id}


def make(folder):
    with (
        time_machine.travel(LAST_NIGHT) as clock,
        TemporaryDirectory() as scratch,
        waitlist.connect(Path(scratch, "centre.db"), user="fixture") as centre,
    ):
        facts = fill(centre, clock)
        assert len(centre.held()) == len(centre.meetings()) == 1
        facts["head"] = centre.verify().head
        centre.export_model(folder / "model-3.safetensors")
        centre.backup(backup := Path(scratch, "backup.db"))
        (folder / "0003.db.gz").write_bytes(gzip.compress(backup.read_bytes(), mtime=0))
    (folder / "0003.json").write_text(json.dumps(facts, indent=2) + "\n")


if __name__ == "__main__":
    make(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
