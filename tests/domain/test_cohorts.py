from datetime import date

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from waitlist.domain.cohorts import MASH, MELD3, Cohort, Condition, Rule
from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.extract import Extract
from waitlist.domain.fields import FIELDS
from waitlist.domain.outcomes import Cause
from waitlist.domain.table import DATE, TEXT, Table
from waitlist.record.unstored import history_of
from waitlist_adapters.readers.cohorts import read_cohort

ADULT = {"listed_on": "2020-01-01", "age": 55, "diagnosis": "MASH"}


def table(rows):
    dtypes = {"listing_id": TEXT, "date": DATE} | {name: f.dtype for name, f in FIELDS.items()}
    names = dict.fromkeys(name for row in rows for name in row)
    return Table({name: np.array([row.get(name) for row in rows], dtypes[name]) for name in names})


def history(*listings, updates=()):
    """Listings "0", "1", ... that differ from `ADULT` as given, extracted at the end of 2021."""
    rows = [{"listing_id": str(number)} | ADULT | own for number, own in enumerate(listings)]
    return history_of(Extract(table(rows), table(updates), extracted_on=date(2021, 12, 31)))


def flow(cohort, of):
    return {row["step"]: row for row in cohort.select(of).flow.records()}


@pytest.mark.parametrize(
    ("listing", "in_mash", "in_meld3"),
    [
        ({}, True, True),
        ({"age": 18}, True, True),
        ({"age": 17.9}, False, False),
        ({"diagnosis": "cryptogenic", "bmi": 30}, True, True),
        ({"diagnosis": "cryptogenic", "bmi": 29.9}, False, True),
        ({"diagnosis": "cryptogenic", "height_cm": 200, "weight_kg": 120}, True, True),
        ({"diagnosis": "cryptogenic"}, False, True),
        ({"diagnosis": "MetALD"}, False, True),
        ({"diagnosis": "graft_failure"}, False, False),
        ({"diagnosis": "acute_liver_failure"}, False, False),
        ({"secondary_diagnosis": "cryptogenic"}, True, True),
        ({"secondary_diagnosis": "alcohol"}, False, True),
        ({"previous_transplant": 1}, False, False),
        ({"multi_organ": "none"}, True, True),
        ({"multi_organ": "kidney"}, False, True),
        ({"multi_organ": "other"}, False, False),
        ({"hbv": 1}, False, True),
        ({"hcv": 1}, False, True),
        ({"hcc": 1}, False, True),
    ],
)
def test_the_papers_rules_decide_who_is_in(listing, in_mash, in_meld3):
    assert MASH.members(history(listing)).tolist() == [in_mash]
    assert MELD3.members(history(listing)).tolist() == [in_meld3]


@pytest.mark.parametrize("field", ["exception", "status_1"])
def test_a_status_counts_on_the_day_of_listing_and_not_later(field):
    updates = [
        {"listing_id": "0", "date": "2020-01-01", field: 1},
        {"listing_id": "1", "date": "2020-01-02", field: 1},
    ]
    for cohort in (MASH, MELD3):
        assert cohort.members(history({}, {}, updates=updates)).tolist() == [False, True]


def ended(outcome, on, **facts):
    return {"patient_id": "P", "outcome": outcome, "removed_on": on} | facts


SECOND = {"listed_on": "2020-02-01"}


@pytest.mark.parametrize(
    ("listings", "causes"),
    [
        # At two centres at once: one candidate, whichever centre operates.
        ([ended("other", "2020-03-01"), ended("transplant", "2020-03-01", **SECOND)], [2]),
        ([ended("living_donor", "2020-03-01"), ended("other", "2020-03-01", **SECOND)], [2]),
        ([ended("death", "2020-03-01"), ended("death", "2020-03-01", **SECOND)], [1]),
        # The centre that operated gave another diagnosis.
        ([ended("transplant", "2020-03-01", hcc=1), ended("other", "2020-03-05", **SECOND)], [2]),
        # Removed for a reason of its own, or listed again afterwards.
        ([ended("other", "2020-03-01"), ended("transplant", "2020-09-01", **SECOND)], [0]),
        ([ended("other", "2020-01-25"), ended("transplant", "2020-02-03", **SECOND)], [0, 2]),
    ],
)
def test_mash_counts_a_patient_listed_twice_at_once_as_one_candidate(listings, causes):
    assert MASH.select(history(*listings)).history.cause.tolist() == causes


def test_a_cohort_can_count_a_death_soon_after_removal(tmp_path):
    (tmp_path / "soon.toml").write_text("death_after_removal_days = 30")
    removed = history(
        ended("other", "2020-03-01"),
        ended("other", "2020-03-01"),
        ended("other", "2020-03-01"),
        ended("transplant", "2020-03-01"),
    )
    died_on = np.array(["2020-03-31", "2020-04-01", None, "2020-03-02"], DATE)
    removed = attrs.evolve(removed, listings=removed.listings.assign(died_on=died_on))

    assert read_cohort(tmp_path / "soon.toml").select(removed).history.cause.tolist() == [
        1,
        3,
        3,
        2,
    ]
    assert MELD3.select(removed).history.cause.tolist() == [3, 3, 3, 2]


def test_the_flow_table_counts_each_listing_under_the_first_rule_that_removes_it():
    steps = flow(
        MASH,
        history({}, {"age": 9, "diagnosis": "PSC"}, {"diagnosis": "PSC"}, {"diagnosis": None}),
    )
    counts = [(row["removed"], row["remaining"], row["undecided"]) for row in steps.values()]
    assert counts[:3] == [(0, 4, 0), (1, 3, 0), (2, 1, 1)]


def test_the_flow_table_says_when_the_data_cannot_support_a_rule():
    steps = flow(MASH, history({"hbv": 0}))
    assert steps["Under 18"]["note"] is None
    assert steps["Hepatitis B or C"]["note"] == "Applied in part: the data has no hcv"
    exceptions = steps["Exception points at listing"]
    assert exceptions["note"] == "Cannot be applied: the data has no exception"
    assert exceptions["undecided"] == 1


def test_meld3_censors_at_90_days_and_at_the_first_exception():
    def died(on):
        return {"removed_on": on, "outcome": "death"}

    updates = [
        {"listing_id": "2", "date": "2020-01-11", "exception": 1},
        {"listing_id": "2", "date": "2020-01-21", "exception": 1},
        {"listing_id": "3", "date": "2020-01-31", "exception": 1},
    ]
    # 31 March is day 90 of 2020. An event on the day of censoring stands.
    everyone = history(
        *map(died, ["2020-03-31", "2020-04-01", "2020-01-31", "2020-01-31"]), updates=updates
    )
    followed = MELD3.select(everyone).history
    assert followed.days.tolist() == [90, 90, 10, 30]
    assert followed.cause.tolist() == [1, 0, 0, 1]
    assert followed.updates["date"].tolist() == [date(2020, 1, 11), date(2020, 1, 31)]


def test_mash_groups_removals_as_the_paper_does():
    outcomes = ["too_sick", "living_donor", "improved"]
    everyone = history(*({"removed_on": "2020-02-01", "outcome": each} for each in outcomes))
    assert MASH.select(everyone).history.cause.tolist() == [1, 2, 0]


def test_a_period_bounds_listing_dates_and_follow_up():
    cohort = Cohort(name="x", listed_from=date(2020, 1, 1), followed_until=date(2020, 1, 31))
    everyone = history({"listed_on": "2019-12-31"}, {}, {"listed_on": "2020-02-01"})
    assert cohort.select(everyone).history.days.tolist() == [30]


@pytest.mark.parametrize("field", ["outcome", "removed_on", "agee"])
def test_a_rule_cannot_use_what_was_not_known_at_listing(field):
    cohort = Cohort(name="x", rules=(Rule("r", ({field: Condition(one_of=("death",))},)),))
    with pytest.raises(InvalidValue, match=f"uses {field}, which is not a fact known at listing"):
        cohort.members(history({"removed_on": "2020-02-01", "outcome": "death"}))


def test_text_is_not_compared_with_a_number():
    cohort = Cohort(name="x", rules=(Rule("r", ({"sex": Condition(at_least=1)},)),))
    with pytest.raises(InvalidValue, match="holds text"):
        cohort.members(history({}))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    listings=st.lists(
        st.fixed_dictionaries(
            {
                "age": st.none() | st.integers(10, 30),
                "bmi": st.none() | st.integers(28, 32),
                "diagnosis": st.sampled_from([None, "MASH", "cryptogenic", "HCV"]),
                "hcc": st.sampled_from([None, 0, 1]),
            }
        ),
        min_size=1,
        max_size=8,
    ),
    rules=st.permutations(MASH.rules),
)
def test_the_flow_adds_up_and_the_order_of_rules_changes_no_member(listings, rules):
    everyone = history(*listings)
    selection = attrs.evolve(MASH, rules=tuple(rules)).select(everyone)
    assert selection.flow["removed"].sum() + len(selection.history) == len(listings)
    expected = everyone.listings["listing_id"][MASH.members(everyone)]
    assert selection.history.listings["listing_id"].tolist() == expected.tolist()


def test_a_file_extends_a_built_in_cohort(tmp_path):
    path = tmp_path / "older.toml"
    path.write_text(
        """
        extends = "meld3"
        listed_from = 2020-01-01
        follow_up_days = 365
        grouping = { too_sick = "other" }

        [[rules]]
        name = "Not a woman of 50 or more"
        keep = { sex = "f", age = { at_least = 50 } }

        [[rules]]
        name = "Diabetes or viral disease"
        drop = [{ diabetes = true }, { diagnosis = ["HBV", "HCV"] }]
        """,
        encoding="utf-8-sig",
    )
    woman = {"sex": "F", "removed_on": "2020-12-31", "outcome": "too_sick"}
    changes = [{}, {"age": 49}, {"diabetes": 1}, {"diagnosis": "HCV"}, {"previous_transplant": 1}]
    cohort = read_cohort(path)
    chosen = cohort.select(history(*(woman | change for change in changes))).history
    assert cohort.name == "older"
    assert chosen.listings["listing_id"].tolist() == ["0"]
    assert (chosen.days.tolist(), chosen.cause.tolist()) == ([365], [Cause.OTHER])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("follow_up = 90", "'follow_up' is not one of name, .*extends"),
        ("follow_up_days = 0", "follow_up_days must be from 1"),
        ('censor_at_exception = "no"', "censor_at_exception must be true or false"),
        ('listed_from = "January 2020"', "listed_from must be a date"),
        ("listed_from = 2021-01-01\nlisted_until = 2020-01-01", "is after listed_until"),
        ('extends = "nash"', "extends must be mash or meld3"),
        ('grouping = { died = "death" }', "grouping.died must be one of death"),
        ('rules = [{ name = "r" }]', "needs conditions under one of keep and drop"),
        ('rules = [{ name = "r", drop = { age = {} } }]', "empty condition on age"),
        ('rules = [{ name = "r", drop = { age = { over = 1 } } }]', "'over' is not one of"),
        ('rules = [{ name = "r", keep = { sex = "woman" } }]', "sex is one of F, M"),
        ("name = ", "line 1|end of document"),
        pytest.param("name = " + "[" * 5000, "nested", id="deep"),
        pytest.param("#" * (2**20 + 1), "over the limit", id="long"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(InvalidValue, match=message):
        read_cohort(tmp_path / "c.toml")


def test_an_unknown_name_is_refused_with_the_choices():
    with pytest.raises(NotFound, match="mash, meld3 or a TOML file"):
        read_cohort("nash")


def test_a_study_from_listing_leaves_out_those_who_waited_before_the_records_begin():
    both = history({}, {"listed_on": "2021-06-01"})
    both = attrs.evolve(
        both, listings=both.listings.assign(entered_on=np.full(2, "2021-01-01", DATE))
    )

    assert MASH.members(both).tolist() == [True, True]
    assert attrs.evolve(MASH, only_from_listing=True).members(both).tolist() == [False, True]
