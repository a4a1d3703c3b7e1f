import json

import pytest

import waitlist

BILIRUBIN_ALONE = """
constant = 6
log_hazard_per_point = 0.2
simulated = true
points = { bilirubin = 8 }
variables = { bilirubin = { scale = "log", origin = 1, low = 1 } }
baseline_survival = { 90 = 0.95 }
"""


def test_the_defaults_replay_a_list_of_sixteen_and_say_that_it_is_short(cli, samples, tmp_path):
    with waitlist.connect(tmp_path / "sample.db") as centre:
        centre.ingest(samples / "centre")
    done = cli("allocate", "--db", tmp_path / "sample.db", "--out", tmp_path / "out")
    results = json.loads((tmp_path / "out" / "results.json").read_text())

    assert done.exit_code == 0
    assert results["policies"] == ["meld_na", "meld3", "meld3_no_albumin"]
    assert len(results["replications"]) == 10 * 3 * 3
    assert "few deaths" in done.stderr
    assert "MELD 3.0, no albumin" in (tmp_path / "out" / "index.html").read_text()


@pytest.mark.usefixtures("blank_charts")
def test_a_score_file_a_model_and_a_lottery_share_the_donors_of_a_file(cli, trained_db, tmp_path):
    (tmp_path / "mine.toml").write_text(BILIRUBIN_ALONE)
    (tmp_path / "donors.csv").write_text(
        "Date,Blood type\n2015-01-05,O\n2019-01-05,O\n2019-06-01,A\n2020-02-29,O\n"
    )
    policies = ["meld3", tmp_path / "mine.toml", "model", "random", "meld3"]
    done = cli(
        *("allocate", "--db", trained_db, "--out", tmp_path / "out"),
        *(part for policy in policies for part in ("--policy", policy)),
        *("--donors", tmp_path / "donors.csv", "--acceptance", 1),
        *("--replications", 2, "--format", "json"),
    )
    everyone = {row["policy"]: row for row in done.rows if row["group"] == "all"}

    assert list(everyone) == ["meld3", "mine", "model", "random", "meld3 (5)"]
    assert {row["transplants"] for row in everyone.values()} == {3}  # 2015 is outside the period
    assert "model was trained on data up to" in done.stderr


def test_a_seed_repeats_and_a_cohort_narrows_the_candidates(trained_db):
    with waitlist.connect(trained_db) as centre:
        first, again, other = (centre.allocate("random", replications=3, seed=s) for s in (1, 1, 2))
        mash = centre.allocate("meld3", cohort="mash", replications=1)
    assert list(first.replications) == list(again.replications) != list(other.replications)
    assert 0 < mash.candidates < first.candidates / 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--policy", "meld4"], "'meld4' is not a score"),
        (["--policy", "model:9"], "no model 9"),
        (["--acceptance", "30"], "acceptance must be above 0 and at most 1"),
        (["--end", "2031-01-01"], "cannot end on 2031-01-01"),
    ],
)
def test_a_bad_request_is_refused_and_writes_nothing(cli, trained_db, tmp_path, arguments, message):
    done = cli("allocate", "--db", trained_db, "--out", tmp_path / "out", *arguments)
    assert done.exit_code == 1
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.usefixtures("blank_charts")
def test_the_pages_verdicts_follow_from_its_results(cli, trained_db, tmp_path, read_study):
    policies = [
        part for name in ("meld3", "random", "meld3", "meld") for part in ("--policy", name)
    ]
    done = cli("allocate", "--db", trained_db, "--out", tmp_path, *policies)
    page = read_study(tmp_path)
    rows = [row for row in page.results["summary"] if row["policy"] != "meld3"]
    expected = {
        (row["group"], row["policy"]): page.judged(
            row["deaths_difference"], row["deaths_low"], row["deaths_high"], lower_is_better=True
        )
        for row in sorted(rows, key=lambda row: ("all", "women", "men").index(row["group"]))
    }

    shown = [row[-1] for row in page.table("Waitlist deaths") if row[-1]]

    assert shown == list(expected.values())
    assert (expected["all", "random"], expected["all", "meld3 (3)"]) == ("worse", "tied")
    assert "Random order was worse than MELD 3.0" in page.text
    assert "Random order against MELD 3.0, on waitlist deaths: worse." in done.stderr
    assert "Estimand." in page.text and "0.0 to 0.0" not in page.text


def test_one_replication_gives_no_verdict_and_says_why(cli, trained_db, tmp_path, read_study):
    policies = ("--policy", "meld3", "--policy", "random")
    cli("allocate", "--db", trained_db, "--out", tmp_path, *policies, "--replications", 1)

    text = read_study(tmp_path).text

    assert "Random order was not tested against" in text and "One replication gives no" in text


def test_two_files_of_one_name_are_told_apart_and_the_page_fits_a_phone(
    cli, trained_db, tmp_path, browser
):
    files = [tmp_path / folder / "derived.toml" for folder in ("north_east", "south")]
    for file in files:
        file.parent.mkdir()
        file.write_text(BILIRUBIN_ALONE)
    cli(
        *("allocate", "--db", trained_db, "--out", tmp_path, "--replications", 3),
        *("--policy", "random", "--policy", files[0], "--policy", files[1]),
    )
    page = browser.new_page(viewport={"width": 320, "height": 740})
    page.goto((tmp_path / "index.html").as_uri())
    text = page.inner_text("header")
    cut = page.locator("html, .scroll").evaluate_all(
        "(boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth).length"
    )

    assert "north_east/derived.toml was" in text and "south/derived.toml was" in text
    assert cut == 0
