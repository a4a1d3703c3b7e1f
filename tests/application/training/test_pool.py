"""`models pool`: centres learn from one another's exported files, on real SQLite files."""

import shutil
from datetime import date

import attrs
import pytest
from numpy.testing import assert_array_equal

import waitlist

UNTIL = date(2021, 3, 2)
ONE_CENTRE = waitlist.SimulationSettings(centres=1)


def extract_of(seed):
    return waitlist.simulate(120, seed=seed, until=UNTIL, settings=ONE_CENTRE).extract


@pytest.fixture(scope="module")
def centres(tmp_path_factory):
    """A folder with the database and the export of each of two centres."""
    folder = tmp_path_factory.mktemp("centres")
    for seed, name in enumerate(["home", "leeds"]):
        with waitlist.connect(folder / f"{name}.db") as centre:
            centre.ingest(extract_of(seed))
            centre.train()
            centre.export_model(folder / f"{name}.safetensors")
    return folder


@pytest.fixture
def folder(centres, tmp_path):
    return shutil.copytree(centres, tmp_path / "centres")


def test_a_pooled_model_is_current_names_its_source_and_replays(cli, folder):
    said = cli("models", "pool", folder / "leeds.safetensors", "--db", folder / "home.db")
    assert "Pooled with leeds.safetensors: 120 listings until 2021-03-02." in said.stdout
    assert "Model 2 against model 1" in said.stdout
    with waitlist.connect(folder / "home.db") as centre:
        run = centre.score(on=UNTIL)
        assert set(run["model_id"]) == {2}
        assert centre.replay(run).ok
        assert centre.compare_models(2, 1).summary["largest_change"].min() > 0
        centre.model_card(out=folder / "card")
    page = (folder / "card" / "index.html").read_text()
    assert "Pooled with leeds.safetensors" in page
    assert "MELD 3.0 alone for" in page
    assert "Height, Weight" in page


def test_each_centre_counts_once_however_many_of_its_files_are_given(folder):
    shutil.copy(folder / "leeds.safetensors", folder / "twice.safetensors")
    with waitlist.connect(folder / "leeds.db") as leeds:
        leeds.train(until=date(2020, 1, 1), rows="listing")
        leeds.export_model(folder / "earlier.safetensors")
    with waitlist.connect(folder / "home.db") as centre:
        centre.pool(folder / "leeds.safetensors")
        once = centre.score(on=UNTIL, days=[91])
        card = centre.pool(*sorted(folder.glob("*.safetensors"))).card
        again = centre.score(on=UNTIL, days=[91])
    assert [source["file"] for source in card.data["sources"]] == ["leeds.safetensors"]
    assert card.data["passed_over"] == {
        "home.safetensors": "it is this centre's own, whose rows are used instead",
        "twice.safetensors": "its patients are counted in leeds.safetensors",
        "earlier.safetensors": "its patients are counted in leeds.safetensors",
    }
    assert_array_equal(once["death_91"], again["death_91"])


def test_a_file_that_cannot_be_pooled_is_refused_and_nothing_is_stored(cli, folder):
    with waitlist.connect(folder / "leeds.db") as leeds:
        leeds.train("meld3", rows="listing")
        leeds.export_model(folder / "meld.safetensors")
    (folder / "notes.txt").write_text("not a model")
    for file, message in {
        "meld.safetensors": "cannot be pooled, as it holds no summary",
        "home.safetensors": "there is nothing to pool",
        "notes.txt": "this is not a waitlist model",
        "absent.safetensors": "absent.safetensors",
    }.items():
        result = cli("models", "pool", folder / file, "--db", folder / "home.db")
        assert (result.exit_code, message in result.stderr) == (1, True)
    assert len(cli("models", "list", "--db", folder / "home.db", "--format", "json").rows) == 1


def test_a_simulated_file_is_not_pooled_with_real_listings(folder):
    with waitlist.connect(folder / "real.db") as centre:
        centre.ingest(attrs.evolve(extract_of(0), simulated=False))
        with pytest.raises(waitlist.InvalidValue, match="trained on simulated listings"):
            centre.pool(folder / "leeds.safetensors")


def test_the_card_of_an_imported_and_recalibrated_model_says_whose_data_and_until_when(folder):
    with waitlist.connect(folder / "leeds.db") as leeds:
        leeds.train("meld3", until=date(2020, 1, 1), rows="listing")
        leeds.export_model(folder / "earlier.safetensors")
    with waitlist.connect(folder / "home.db") as centre:
        centre.import_model(folder / "earlier.safetensors")
        centre.recalibrate()
        centre.model_card(out=folder / "card")
    page = (folder / "card" / "index.html").read_text()
    assert "another database (earlier.safetensors), followed until 2020-01-01" in page
    assert "Recalibrated to 120 listings of this database, followed until 2021-03-02" in page
