"""The main job, through the command line and through Python."""

import csv
import io
import logging
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest

import waitlist
from waitlist_adapters.cli import main

pytestmark = pytest.mark.usefixtures("fixed_today")

MARCH = date(2021, 3, 2)
DAYS = (30, 91, 183, 365)
LABS = {"bilirubin": 6, "inr": 1.5, "creatinine": 1.5, "sodium": 131, "albumin": 2.2}


@pytest.mark.usefixtures("quick_training", "blank_charts")
def test_the_demo_runs_twice_and_leaves_the_users_database_alone(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("WAITLIST_DB", str(tmp_path / "real.db"))
    monkeypatch.setattr("waitlist_adapters.cli.commands.trial.LISTINGS", 600)
    for _ in range(2):
        result = cli("demo", "--out", tmp_path / "demo")
        assert result.exit_code == 0
    assert result.stdout.splitlines()[-1] == str(tmp_path / "demo" / "report" / "index.html")
    assert not (tmp_path / "real.db").exists()
    with waitlist.connect(tmp_path / "demo" / "demo.db") as centre:
        single = min(run["run_id"] for run in centre.runs() if not run["whole_list"])
        listing_id = centre.run(single)["listing_id"][0]
        risk = {
            row["run_id"]: row["death_without_transplant_91"] for row in centre.audit(listing_id)
        }
    assert risk[single] > 1.5 * risk[single - 1]


def test_a_centres_samples_give_the_expected_listings(cli, samples, tmp_path):
    db = tmp_path / "centre.db"
    assert cli("ingest", samples / "centre", "--db", db, "--extracted-on", MARCH).exit_code == 0
    listed = csv.DictReader(io.StringIO(cli("listings", "--db", db, "--format", "csv").stdout))
    expected = csv.DictReader(io.StringIO((samples / "expected.csv").read_text()))
    names = ("listing_id", "outcome", "days", "meld3")
    assert [[row[n] for n in names] for row in listed] == [[r[n] for n in names] for r in expected]


def test_four_chances_sum_to_one_and_are_the_same_alone_and_in_the_audit(cli, trained_db):
    everyone = cli("score", "--db", trained_db, "--on", MARCH, "--format", "json").rows
    for day in DAYS:
        outcomes = [
            [row[f"{name}_{day}"] for row in everyone]
            for name in ("death", "transplant", "other", "waiting")
        ]
        assert np.sum(outcomes, axis=0) == pytest.approx(1)
        assert all(0 < row[f"deceased_donor_{day}"] < row[f"transplant_{day}"] for row in everyone)

    row = everyone[5]
    (alone,) = cli(
        "score", row["listing_id"], "--db", trained_db, "--on", MARCH, "--format", "json"
    ).rows
    assert alone == pytest.approx(row | {"run_id": 3}, abs=1e-12)
    audited = cli("audit", "show", row["listing_id"], "--db", trained_db, "--format", "json").rows
    assert {name: audited[1][name] for name in row} == row
    assert {"age", "blood_type", "made_by"} <= audited[1].keys()
    assert cli("audit", "replay", 3, "--db", trained_db).exit_code == 0


def test_typed_commands_change_the_next_forecast(cli, trained_db):
    def run(*arguments):
        result = cli(*arguments, "--db", trained_db)
        assert result.exit_code == 0, result.output
        return result

    before = run("audit", "run", 1, "--format", "json").rows[0]
    one = before["listing_id"]
    run("update", one, "--date", MARCH, "creatinine=2.9", "inr=3", "dialysis=no")
    run("score", "--on", MARCH)
    (moved,) = (row for row in run("audit", "changes", "--format", "json").rows if row["changed"])
    assert (moved["listing_id"], moved["death_91_before"]) == (one, before["death_91"])
    assert moved["death_91_change"] > 0

    run("correct", one, "outcome=death", f"removed_on={MARCH}")
    assert one not in [row["listing_id"] for row in run("score", "--format", "json").rows]
    run("withdraw", one, "outcome")
    assert run("score", one, "--format", "json").rows[0]["inr"] == 3
    assert "verifies" in run("audit", "verify").stdout


def test_a_run_before_the_end_of_training_is_marked_in_sample(trained_db):
    with waitlist.connect(trained_db) as centre:
        centre.score(on=date(2020, 3, 2))
        assert centre.runs()["in_sample"].tolist() == [False, True]


def test_a_day_beyond_the_training_follow_up_is_refused(trained_db):
    with waitlist.connect(trained_db) as centre:
        with pytest.raises(waitlist.BeyondFollowUp):
            centre.score(on=MARCH, days=[20_000])
        assert len(centre.runs()) == 1


def test_an_unstored_candidate_gets_the_forecast_of_a_stored_twin(trained_db):
    twin = {"listing_id": "new", "listed_on": MARCH, "sex": "F", "age": 60, "simulated": "yes"}
    frame = pd.DataFrame([twin | LABS])
    with waitlist.connect(trained_db) as centre:
        unstored = centre.forecast(frame.drop(columns=["listed_on"]), on=MARCH).to_pandas()
        assert len(centre.runs()) == 1
        centre.ingest(frame)
        stored = centre.score("new", on=MARCH).to_polars()
    assert unstored["meld3"].tolist() == stored["meld3"].to_list() == [27]
    assert unstored["death_91"][0] == pytest.approx(stored["death_91"][0], abs=1e-12)


def test_forecast_flags_a_missing_value_and_refuses_a_missing_column(trained_db):
    frame = pd.DataFrame([{"sex": "F", "simulated": "yes"} | LABS] * 5, dtype=object)
    frame["albumin"] = [2.2, None, np.nan, pd.NA, ""]
    with waitlist.connect(trained_db) as centre:
        rows = list(centre.forecast(frame, on=MARCH))
        assert [row["meld3"] for row in rows] == [27, None, None, None, None]
        assert ["no albumin" in row["flags"] for row in rows] == [False, True, True, True, True]
        with pytest.raises(waitlist.InvalidValue, match="inr"):
            centre.forecast(frame.drop(columns=["inr"]), on=MARCH)


def test_forecast_loses_no_row_in_silence(trained_db):
    listings = pd.DataFrame({"listing_id": ["a", "b"], "listed_on": ["2021-01-01", "2021-06-01"]})
    given = [
        listings.assign(simulated="yes"),
        pd.DataFrame([{"listing_id": "A", "date": MARCH} | LABS]),
    ]
    with waitlist.connect(trained_db) as centre:
        with pytest.raises(waitlist.BadInput, match="'A' is not a candidate"):
            centre.forecast(*given, on=MARCH)
        with pytest.warns(UserWarning, match="(?s)'A' is not a candidate.*1 of 2 listings"):
            assert len(centre.forecast(*given, on=MARCH, skip_bad=True)) == 1


def test_a_simulated_model_refuses_real_candidates(trained_db):
    with (
        waitlist.connect(trained_db) as centre,
        pytest.raises(waitlist.InvalidValue, match="simul"),
    ):
        centre.forecast(pd.DataFrame([{"sex": "F"} | LABS]))


def test_meld_scores_a_table_with_no_database(cli, tmp_path, monkeypatch):
    # Kim et al., Table 4, fifth case; then the same labs at 15 and at 9 years of age.
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{who},6,131,1.5,1.5,2.2\n" for who in ("F,50", "M,15", "M,9"))
    (tmp_path / "labs.csv").write_text(f"sex,age,bilirubin,sodium,inr,creatinine,albumin\n{rows}")
    scored = cli("meld", "labs.csv", "--format", "json").rows
    assert [scored[0][n] for n in ("meld", "meld_na", "meld3", "meld3_no_albumin")] == [
        22,
        26,
        27,
        27,
    ]
    assert [(row["meld3"], row["flags"]) for row in scored[1:]] == [
        (27, ""),
        (None, "no MELD under age 12; PELD-Cr is a lower bound: no growth z-score"),
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["labs.csv"]


def test_exit_codes_tell_refusal_from_wrong_usage(cli, tmp_path):
    assert cli("score", "--db", tmp_path / "absent.db").exit_code == 1
    assert cli("ingest", tmp_path / "absent.csv", "--db", tmp_path / "absent.db").exit_code == 1
    assert cli("score", "--on", "tomorrow").exit_code == 2
    assert list(tmp_path.iterdir()) == []


def test_logs_hold_counts_and_no_identifiers_or_labs(trained_db, caplog):
    caplog.set_level(logging.INFO, "waitlist")
    with waitlist.connect(trained_db) as centre:
        listing_id = centre.run(1)["listing_id"][0]
        centre.update(listing_id, date=MARCH, creatinine=2.375)
        centre.score(listing_id, on=MARCH)
    assert caplog.messages == [
        "event=ingested batch=2 listings=0 updates=1",
        "event=scored run=2 listings=1 model=1 batch=2",
    ]


@pytest.mark.parametrize("name", main.list_commands(None))
def test_every_command_has_examples_in_its_help(cli, name):
    assert f"waitlist {name}" in cli(name, "--help").stdout.partition("Examples:")[2]


def test_import_and_help_load_no_heavy_library():
    script = (
        "import sys, waitlist\nfrom waitlist_adapters.cli import main\n"
        "main(['--help'], standalone_mode=False)\nprint(*sys.modules, file=sys.stderr)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    heavy = {"numpy", "pandas", "polars", "scipy", "sqlalchemy", "torch", "sklearn", "matplotlib"}
    assert "click" in loaded.stderr.split()
    assert not heavy & set(loaded.stderr.split())


def test_a_verbose_command_names_itself_in_every_event_and_a_quiet_one_loads_no_logger(trained_db):
    script = (
        "import sys\nfrom waitlist_adapters.cli import main\n"
        "main(sys.argv[1:], standalone_mode=False)\nprint('structlog' in sys.modules)"
    )
    score = ["score", "--db", trained_db, "--on", str(MARCH)]
    quiet, verbose = (
        subprocess.run([sys.executable, "-c", script, *given], capture_output=True, text=True)
        for given in (score, ["-v", *score])
    )
    assert quiet.stdout.split()[-1] == "False"
    assert "event=" not in quiet.stderr
    assert "event=scored run=3" in verbose.stderr
    assert "command=score" in verbose.stderr


def test_every_public_name_loads():
    assert all(getattr(waitlist, name) is not None for name in waitlist.__all__)
