import json
from datetime import date, timedelta

import numpy as np
import pytest
from fhir.resources.R4B.bundle import Bundle
from fhir.resources.R4B.riskassessment import RiskAssessment
from pytest import approx

import waitlist
from waitlist import InvalidValue, Listing, NotFound, Patient, Update
from waitlist.domain.review.rules import ReviewRules

LABS = {"bilirubin": 6, "sodium": 131, "inr": 1.5, "creatinine": 1.5, "albumin": 2.2}  # MELD 27


def by_listing(rows, name):
    return dict(zip(rows["listing_id"], rows[name], strict=True))


def well_candidate(centre):
    """Someone of low risk who was also in the run before."""
    rows = centre.waiting()
    return rows["listing_id"][(rows["meld3_change"] == 0) & (rows["meld3"] < 15)][0]


def test_the_list_is_the_latest_run_with_its_change_and_stores_nothing(centre):
    rows = centre.waiting()
    now, before = (by_listing(centre.run(number), "death_91") for number in (7, 6))

    assert by_listing(rows, "death_91") == now
    assert list(rows["death_91"]) == sorted(now.values(), reverse=True)
    expected = {name: risk - before.get(name, np.nan) for name, risk in now.items()}
    assert by_listing(rows, "death_91_change") == approx(expected, nan_ok=True)
    assert len(centre.runs()) == 7


def test_a_backdated_run_does_not_replace_the_latest(centre, last_day):
    centre.score(on=last_day - timedelta(100))
    assert set(centre.waiting()["run_id"]) == {7}


def test_someone_who_has_died_since_the_last_run_leaves_every_view(centre, last_day):
    name = centre.worklist()["listing_id"][0]
    centre.correct(name, outcome="death", removed_on=last_day)

    assert name not in centre.worklist(on=last_day)["listing_id"]
    assert name in centre.worklist(run=7)["listing_id"]
    assert centre.replay(8)
    with pytest.raises(NotFound, match="was not waiting"):
        centre.candidate(name)


def test_living_donors_do_not_count_as_access(centre):
    top = next(iter(centre.waiting()))
    assert top["deceased_donor_91"] < top["transplant_91"]
    between = (top["deceased_donor_91"] + top["transplant_91"]) / 2
    listed = centre.worklist(rules=ReviewRules(low_access=between, understated=100))
    assert by_listing(listed, "referral")[top["listing_id"]] == "high risk, low access"


def test_another_day_is_scored_and_stored_but_refused_of_a_named_run(centre, last_day):
    rules = ReviewRules(day=60)
    rows = centre.waiting(rules=rules)
    assert by_listing(rows, "death_60") == by_listing(centre.run(8), "death_60")
    assert rows["on"][0] == last_day
    with pytest.raises(InvalidValue, match="has no day 60; choose one of 30, 91"):
        centre.waiting(run=7, rules=rules)


def test_worse_labs_are_rising_risk_and_the_page_says_what_moved_it(centre, last_day):
    name = well_candidate(centre)
    centre.update(name, date=last_day, bilirubin=30, inr=3)

    rising = centre.rising(on=last_day, since=7)
    assert list(rising["listing_id"]) == [name]
    found = centre.candidate(name, since=7)
    assert set(found.moves["input"][:2]) == {"Bilirubin", "INR"}
    assert found.moves["death"].sum() == approx(rising["death_91_change"][0], abs=1e-3)
    assert all(effect > 0 for effect in found.moves["death"][:2])

    sources = {row["input"]: row for row in found.sources}
    assert sources["INR"]["date"] == last_day
    assert sources["INR"]["origin"].startswith("Batch 2: entered by grace")
    assert sources["Albumin"]["origin"] == "Batch 1: centre extract of 2021-03-02, by ada"


def test_a_new_model_is_named_as_what_moved_the_forecast(centre, last_day):
    name = centre.waiting()["listing_id"][0]
    centre.train(model="meld3")
    change = by_listing(centre.waiting(on=last_day, since=7), "death_91_change")[name]
    (move,) = centre.candidate(name, since=7).moves
    assert (move["input"], move["death"]) == ("Model", approx(change))


def test_a_candidates_curves_and_range_agree_with_the_stored_forecast(centre):
    top = next(iter(centre.waiting()))
    found = centre.candidate(top["listing_id"])
    (forecast,), (curve,) = (t.take(t["day"] == 91) for t in (found.forecast, found.curves))

    assert forecast["death"] == top["death_91"] == approx(curve["death"])
    assert found.scenarios["death"][0] == approx(top["death_91"])
    assert found.past["death"][-1] == top["death_91"]
    assert forecast["death_low"] < forecast["death"] < forecast["death_high"]


def test_a_what_if_is_not_stored_and_equals_the_forecast_after_such_an_update(centre, last_day):
    name = well_candidate(centre)
    centre.update(name, date=last_day, creatinine=1.1)
    head = centre.verify().head
    recorded, supposed = centre.what_if(name, on=last_day, creatinine=2.9, active=False)
    assert centre.verify().head == head

    assert recorded["death_91"] == approx(centre.score([name], on=last_day)["death_91"][0])
    centre.update(name, date=last_day, creatinine=2.9, active=False)
    assert supposed["death_91"] == approx(centre.score([name], on=last_day)["death_91"][0])
    assert supposed["death_91"] > recorded["death_91"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"creatinin": 2}, "one or more of"),
        ({}, "one or more of"),
        ({"creatinine": 212}, "outside"),
    ],
)
def test_a_what_if_refuses_what_cannot_be_meant(centre, last_day, values, message):
    with pytest.raises(InvalidValue, match=message):
        centre.what_if(well_candidate(centre), on=last_day, **values)


def test_monitoring_is_quiet_when_nothing_changed(cli, steady_db, tmp_path):
    result = cli("monitor", "--db", steady_db, "--out", tmp_path, "--format", "json")
    assert (result.exit_code, result.rows[0]["level"]) == (0, "holds")
    assert "Inputs have drifted" not in result.stderr
    assert {"Period", "Sex", "Race"} <= {row["group"] for row in result.rows}
    assert "Model 1 holds" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_monitoring_speaks_when_transplant_rates_shift_until_the_model_is_replaced(cli, shifted_db):
    result = cli("monitor", "--db", shifted_db)
    assert result.exit_code == 1
    assert "Recalibrate" in result.stderr

    with waitlist.connect(shifted_db) as centre:
        assert centre.monitor().recent.transplant.high < 1
        centre.train(model="meld3")
        assert centre.monitor().verdict == "too early"


def test_repeated_and_in_sample_runs_add_nothing_to_monitoring(centre, last_day):
    before = centre.monitor().groups["Sex"]
    centre.score(on=last_day - timedelta(60))
    centre.score(centre.run(5)["listing_id"][:20], on=last_day - timedelta(60))
    centre.score(on=last_day - timedelta(400))
    after = centre.monitor().groups["Sex"]
    assert [(c.forecasts, c.death) for c in after.values()] == [
        (c.forecasts, c.death) for c in before.values()
    ]


def test_forecasts_are_valid_fhir_in_percent(cli, centre, steady_db):
    bundle = json.loads(cli("fhir", "--db", steady_db, "--patient-system", "urn:oid:2.999").stdout)
    resources = [entry.resource for entry in Bundle.model_validate(bundle).entry]
    assert all(isinstance(resource, RiskAssessment) for resource in resources)
    assert len({resource.id for resource in resources}) == len(centre.run(7))

    first, stored = resources[0], next(iter(centre.run(7)))
    assert first.identifier[0].value == stored["listing_id"]
    assert first.subject.identifier.system == "urn:oid:2.999"
    assert first.meta.security[0].code == "HTEST"
    within_91 = [p for p in first.prediction if str(p.whenPeriod.end) == "2021-06-01"]
    percentages = [float(prediction.probabilityDecimal) for prediction in within_91]
    assert percentages[0] == approx(100 * stored["death_91"], abs=1e-3)
    assert sum(percentages) == approx(100, abs=1e-2)


def test_the_report_leaves_what_it_shows_in_results_json(cli, centre, steady_db, tmp_path):
    result = cli("report", "--db", steady_db, "--out", tmp_path / "r", "--high-death", 0.08)
    assert result.stdout.strip() == str(tmp_path / "r" / "index.html")
    results = json.loads((tmp_path / "r" / "results.json").read_text(), parse_constant=pytest.fail)

    listed = centre.worklist(rules=ReviewRules(high_death=0.08))
    assert [row["listing_id"] for row in results["worklist"]] == list(listed["listing_id"])
    assert (results["simulated"], results["monitoring"]["verdict"]) == (True, "holds")
    assert "is at least 8%" in (tmp_path / "r" / "index.html").read_text(encoding="utf-8")


def test_every_command_prints_its_rows(cli, centre, steady_db, tmp_path):
    name = well_candidate(centre)
    for *arguments, column in [
        ("waiting", "death_91_change"),
        ("worklist", "deceased_donor_91"),
        ("rising", "--since", 2, "meld3_change"),
        ("due", "--on", "2021-03-02", "--intervals", "25:7,6:30", "days_left"),
        ("candidate", name, "--show", "drivers", "typical"),
        ("whatif", name, "creatinine=2.4", "--on", "2021-03-02", "scenario"),
        ("record", name, "--out", tmp_path, "origin"),
    ]:
        result = cli(*arguments, "--db", steady_db)
        heading, *lines = result.stdout.splitlines()
        assert (result.exit_code, column in heading.split(), bool(lines)) == (0, True, True)
    assert cli("record", name, "--format", "csv", "--db", steady_db).stdout.startswith("date,")
    assert cli("card", "--out", tmp_path, "--db", steady_db).exit_code == 0
    assert "held out from training" in (tmp_path / "index.html").read_text(encoding="utf-8")


@pytest.fixture
def untrained(tmp_path):
    listed = date(2021, 1, 1)
    listing = Listing("007", listed, age=60, updates=[Update(listed, **LABS)])
    with waitlist.connect(tmp_path / "untrained.db") as centre:
        centre.ingest(Patient("P1", sex="F", listings=[listing]))
        yield centre


def test_with_no_model_and_no_run_the_report_has_scores_and_labs(untrained, tmp_path):
    html = untrained.report(tmp_path).read_text(encoding="utf-8")
    results = json.loads((tmp_path / "results.json").read_text())

    assert results["waiting"][0]["meld3"] == 27
    assert results["waiting"][0]["death_without_transplant_90"] == approx(0.1712, abs=1e-4)
    assert results["labs_due"][0]["due_on"] == "2021-01-08"
    assert "There is no trained model" in html
    assert "Simulated data" not in html
    assert untrained.monitor().ok
    for needs_a_model in (untrained.worklist, untrained.fhir):
        with pytest.raises(NotFound, match=r"[Tt]rain"):
            needs_a_model()


def test_the_report_works_with_nobody_waiting(centre, untrained, tmp_path):
    for each in (centre, untrained):
        each.score(on=date(1999, 1, 1))
        html = each.report(tmp_path, on=date(2000, 1, 1)).read_text(encoding="utf-8")
        assert "Nobody is waiting" in html
    assert Bundle.model_validate(centre.fhir(on=date(2000, 1, 1))).entry is None


def test_the_audit_extract_keeps_corrected_and_withdrawn_values(untrained, tmp_path):
    listed = date(2021, 1, 1)
    untrained.update("007", date=listed, creatinine=2.5)
    untrained.withdraw("007", "inr", date=listed)
    untrained.score(on=listed)
    found = untrained.record("007", out=tmp_path)

    later = found.facts.take(found.facts["batch"] > 1).select(["field", "change", "was", "value"])
    assert [tuple(row.values()) for row in later] == [
        ("creatinine", "corrected", "1.5 mg/dL", "2.5 mg/dL"),
        ("inr", "withdrawn", "1.5", None),
    ]
    assert list(found.forecasts["creatinine"]) == [2.5]
    assert "Creatinine: 2.5 mg/dL (was 1.5 mg/dL)" in (tmp_path / "index.html").read_text(
        encoding="utf-8"
    )
