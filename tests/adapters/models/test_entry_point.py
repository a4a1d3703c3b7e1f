"""A model offered by another installed package reaches the command line."""

import json
import os
import subprocess
import sys
from datetime import date
from pathlib import Path

import waitlist

PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "inr-model"
version = "1"

[project.entry-points."waitlist.models"]
log_inr = "inr_model:LOG_INR"
"""
MODULE = """
import numpy as np
import waitlist

LOG_INR = waitlist.Formula(["inr"], lambda rows: np.log(rows["inr"]))
"""


def test_an_installed_packages_model_trains_and_scores_from_the_command_line(tmp_path):
    (tmp_path / "inr_model").mkdir()
    (tmp_path / "inr_model" / "__init__.py").write_text(MODULE)
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    offline = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", tmp_path / "site"]
    subprocess.run([*install, tmp_path], check=True)
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(waitlist.simulate(300, seed=1, until=date(2021, 3, 2)).extract)

    def run(*arguments):
        program = Path(sys.executable).with_name("waitlist")
        return subprocess.run(
            [program, *arguments, "--db", tmp_path / "centre.db", "--format", "json"],
            env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
            capture_output=True,
            check=True,
        ).stdout

    assert json.loads(run("train", "--model", "log_inr"))["features"] == ["inr"]
    rows = json.loads(run("score", "--on", "2021-03-02"))
    forecasts = {(row["inr"], row["death_30"]) for row in rows}
    assert len(forecasts) == len(dict(forecasts)) > 3  # one forecast for each INR
