import re

import attrs
import numpy as np
import pytest
from pytest import approx

from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.fields import LAB_FIELDS
from waitlist.domain.scores import meld3
from waitlist.domain.table import Table
from waitlist.research.meld3.formula import Variable
from waitlist_adapters.exports.score_files import load_scores, save_scores


@pytest.fixture
def path(published, tmp_path):
    save_scores({"mine": published}, tmp_path)
    return tmp_path / "mine.toml"


@pytest.mark.parametrize("capped", [True, False])
def test_the_published_formula_in_a_file_scores_like_the_built_in(path, capped):
    random = np.random.default_rng(0)
    labs = {
        name: np.exp(random.uniform(np.log(field.low), np.log(field.high), 5000))
        for name, field in LAB_FIELDS.items()
    }
    labs["creatinine"][:50] = np.nan
    state = Table(labs).assign(
        female=random.integers(0, 2, 5000) * 1.0, dialysis=random.integers(0, 2, 5000) * 1.0
    )

    scores = load_scores("meld3", path)

    assert list(scores) == ["meld3", "mine"]
    np.testing.assert_array_equal(scores["mine"](state, capped=capped), meld3(state, capped=capped))


def test_a_score_is_read_back_exactly_whatever_its_variables_are_called(published, path):
    name = 'größe "a.b"'
    score = attrs.evolve(published, points={name: 1 / 3}, variables={name: Variable(origin=1e-7)})

    save_scores({"mine": score}, path.parent)

    assert load_scores(str(path)) == {"mine": score}


def test_a_score_prints_as_its_formula(published):
    assert str(published).startswith("6.00 + 1.33 female + 4.56 ln(bilirubin) + 9.09 ln(inr)")
    assert str(published).endswith("− 1.83 ln(creatinine) × (3.5 − albumin)")


def test_mortality_follows_the_baseline_and_refuses_other_days(published):
    assert published.mortality([20, 30], 90) == approx([0.0529, 1 - 0.9471 ** np.exp(1.7698)])
    with pytest.raises(InvalidValue, match="days 30, 90, not for day 365"):
        published.mortality(20, 365)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("constant = 6", "", "required field missing @ score.constant"),
        ("constant = 6", "constant = nan", "must be finite"),
        ("constant = 6", "constant = 6,5", "not a score file in UTF-8 TOML"),
        ("inr = 9.09", "urea = 9.09", "'urea' has points but is not among the variables"),
        ("high = 3\n", "hihg = 3\n", "extra fields found (hihg)"),
        ("high = 3\n", "high = 0.5\n", "lower bound 1 is not below the upper 0.5"),
        ("falling = false", 'falling = "false"', "true or false, without quotes"),
        ('scale = "log"', 'scale = "root"', "['bilirubin'].scale"),
        ("origin = 1\n", "origin = 0\n", "must be above 0"),
        ("90 = 0.9471", "90 = 94.71", "from 0 to 1"),
        ("constant = 6", "#" * 100_000, "over 100,000 bytes"),
    ],
    ids=lambda text: text[:20],
)
def test_a_damaged_file_is_refused_with_the_cause(path, old, new, message):
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")

    with pytest.raises(InvalidValue, match=f"mine.toml.*{re.escape(message)}"):
        load_scores(path)


def test_an_unknown_name_lists_the_built_in_scores():
    with pytest.raises(NotFound, match="give one of meld, meld_na, meld3"):
        load_scores("meld4")


def test_a_file_cannot_pass_for_a_built_in_score(path):
    with pytest.raises(InvalidValue, match="rename the file"):
        load_scores(path.rename(path.with_stem("meld3")))


def test_a_negative_origin_is_printed_as_a_person_would_write_it():
    assert Variable(origin=-3.1).written("frailty") == "(frailty + 3.1)"
    assert Variable(origin=-3.1, falling=True).written("frailty") == "(−3.1 − frailty)"
