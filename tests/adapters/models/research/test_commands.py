from datetime import date

import pytest

import waitlist

UNTIL = date(2021, 3, 2)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("cox", []),
        ("rsf", ["--set", "preset=classic", "--set", "trees=3"]),
        ("deephit", ["--set", "preset=authors", "--set", "steps=3", "--rows", "listing"]),
    ],
)
def test_a_research_model_is_trained_scored_and_replayed(cli, tmp_path, model, options):
    database = tmp_path / "centre.db"
    with waitlist.connect(database) as centre:
        centre.ingest(waitlist.simulate(200, seed=3, until=UNTIL).extract)

    trained = cli("train", "--model", model, *options, "--db", database)
    scored = cli("score", "--on", UNTIL, "--format", "json", "--db", database)

    assert trained.exit_code == 0
    assert scored.rows and all(0 <= r["death_30"] <= r["death_365"] < 1 for r in scored.rows)
    assert cli("audit", "replay", scored.rows[0]["run_id"], "--db", database).exit_code == 0
