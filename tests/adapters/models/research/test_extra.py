import json
import subprocess
import sys

import pytest
from pytest import approx

import waitlist

QUICK = {"cox": {}, "rsf": {"trees": 2}, "deephit": {"steps": 2}}

SERVE = """
import json, sys, waitlist
risks = [waitlist.load_model(path).incidence([[0.5, -1, 0]], [91]) for path in sys.argv[1:]]
loaded = [name for name in ("torch", "sksurv", "sklearn") if name in sys.modules]
print(json.dumps({"death": [risk[0, 0, 0] for risk in risks], "loaded": loaded}))
"""
TRAIN_COX = """
import random, sys, waitlist
sys.modules.update(torch=None, sksurv=None)
state = random.getstate()
waitlist.fit([[1], [3], [2], [4]], [5, 6, 7, 8], [1, 2, 1, 0], model="cox")
assert random.getstate() == state
"""


def test_serving_loads_neither_torch_nor_scikit_survival(data, tmp_path):
    expected = []
    for name, settings in QUICK.items():
        model = waitlist.fit(data.x, data.days, data.cause, model=name, **settings)
        model.save(tmp_path / name)
        expected.append(model.incidence([[0.5, -1, 0]], [91])[0, 0, 0])

    output = subprocess.check_output([sys.executable, "-c", SERVE, *QUICK], cwd=tmp_path)

    assert json.loads(output) == {"death": approx(expected, abs=1e-12), "loaded": []}


def test_cox_trains_without_the_extra_and_leaves_pythons_random_state_alone():
    subprocess.run([sys.executable, "-c", TRAIN_COX], check=True)


@pytest.mark.parametrize("name", ["rsf", "deephit"])
def test_training_without_the_extra_gives_the_install_command(data, name, monkeypatch):
    monkeypatch.delitem(sys.modules, f"waitlist_adapters.models.{name}.training", raising=False)
    for module in ("torch", "sksurv.ensemble"):
        monkeypatch.setitem(sys.modules, module, None)

    with pytest.raises(waitlist.MissingExtra, match=r'pip install "\.\[research\]"'):
        waitlist.fit(data.x, data.days, data.cause, model=name)
