"""A made-up hospital's true history, told through every kind of delivery.

The hospital knows patients by record number alone. Its system errs and is put right, learns of
deaths late and renumbers patients, and its coordinator types corrections ahead of it.
"""

import copy
import itertools
from datetime import date, timedelta

import attrs
import numpy as np
import pytest
import time_machine
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import waitlist
from waitlist.domain.extract import Extract
from waitlist.domain.table import Table

START = date(2021, 1, 4)


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, database):
    """Both kinds, unlike the other tests here."""
    if request.param == "sqlite":
        return database
    return request.getfixturevalue("postgresql_cluster").new_database()


@attrs.define(eq=False)
class Stay:
    number: str
    born: date
    listed_on: date
    blood_type: str = "O"
    outcome: str | None = None
    removed_on: date | None = None
    died_on: date | None = None
    creatinine: dict = attrs.field(factory=dict)

    def row(self):
        facts = attrs.asdict(self, filter=attrs.filters.exclude("number", "born", "creatinine"))
        person = {"listing_id": self.number, "patient_id": self.number, "birth_date": self.born}
        return facts | person | {"sex": "F", "outcome": self.outcome or "waiting"}

    def ending(self):
        return ("death", self.died_on) if self.died_on else (self.outcome, self.removed_on)


def extract_of(listings, labs):
    rows = [{"patient_id": number, "date": day, "creatinine": v} for number, day, v in labs]
    listings = Table.of_records(stay.row() for stay in listings)
    dates = {n: listings[n].astype("M8[D]") for n in ("removed_on", "died_on") if n in listings}
    return Extract(listings.assign(**dates), Table.of_records(rows))


def labs_of(stays):
    return [(s.number, day, value) for s in stays for day, value in s.creatinine.items()]


class Hospital(RuleBasedStateMachine):
    """`stays` is what its system says, and `sent` what that said when it last told everything."""

    def __init__(self, centre, clock, source):
        super().__init__()
        self.centre, self.clock, self.source = centre, clock, source
        self.today, self.stays, self.sent, self.archive = START, [], {}, []
        self.typed_labs, self.typed_endings = {}, {}
        self.numbers = (f"{n:06}" for n in itertools.count(100))
        self.values = (round(0.5 * 1.012**n, 4) for n in itertools.count())

    @initialize(random=st.randoms(use_true_random=True))
    def open(self, random):
        self.random = random
        self.stays = [self.newcomer(START - timedelta(30 + 3 * n)) for n in range(6)]
        self.days_pass(1)
        self.whole_list(dated=True)

    def newcomer(self, day):
        number = next(self.numbers)
        return Stay(number, date(1950, 1, 1) + timedelta(int(number)), day)

    def waiting(self):
        """The first patient waits for ever, and has labs each day."""
        return [stay for stay in self.stays[1:] if not stay.outcome]

    def is_last(self, stay):
        return stay is [other for other in self.stays if other.born == stay.born][-1]

    def days_pass(self, days):
        self.today += timedelta(days)
        self.clock.move_to(self.today)
        for stay in [self.stays[0], *(s for s in self.waiting() if self.random.random() < 0.4)]:
            if stay not in self.typed_endings:
                stay.creatinine[self.today] = next(self.values)

    @rule(
        event=st.sampled_from(
            ["listing", "removal", "late_death", "relisting", "reversal", "lab_fix", "type_fix"]
        ),
        days=st.integers(2, 20),
        then=st.sampled_from(["whole", "undated", "changes", "undated changes", "labs", "nothing"]),
    )
    def something_happens(self, event, days, then):
        self.days_pass(days)
        getattr(self, event)()
        if then == "labs":
            self.ingest(extract_of([], self.new_labs()), None)
        elif then.endswith("changes"):
            self.changes(dated=then == "changes")
        elif then != "nothing":
            self.whole_list(dated=then == "whole")

    def one_of(self, stays):
        stays = [stay for stay in stays if stay not in self.typed_endings]
        return [self.random.choice(stays)] if stays else []

    def listing(self):
        self.stays.append(self.newcomer(self.today))

    def removal(self):
        for stay in self.one_of(self.waiting()):
            stay.outcome = self.random.choice(["transplant", "death", "other", "improved"])
            stay.removed_on = self.today

    def late_death(self):
        for stay in self.one_of(s for s in self.stays if s.outcome == "other" and self.is_last(s)):
            stay.died_on = max([stay.listed_on, *stay.creatinine])

    def relisting(self):
        left = (
            s for s in self.stays if s.outcome in ("transplant", "improved") and self.is_last(s)
        )
        for stay in self.one_of(left):
            self.stays.append(Stay(stay.number, stay.born, self.today, stay.blood_type))

    def reversal(self):
        for stay in self.one_of(s for s in self.stays if s.outcome and self.is_last(s)):
            stay.outcome = stay.removed_on = stay.died_on = None

    def lab_fix(self):
        for stay in self.one_of(s for s in self.stays if s.creatinine):
            day = self.random.choice(sorted(stay.creatinine))
            if (stay, day) not in self.typed_labs:
                stay.creatinine[day] = next(self.values)

    def type_fix(self):
        for stay in self.one_of(self.stays):
            stay.blood_type = self.random.choice(["O", "A", "B"])

    def ingest(self, extract, day, changes_only=None):
        how = {"source": self.source, "changes_only": changes_only, "accept": True}
        return self.centre.ingest(extract, extracted_on=day, **how)

    def new_labs(self):
        return sorted(set(labs_of(self.stays)) - set(labs_of(self.sent.values())))

    def told_everything(self):
        self.sent = {stay: copy.deepcopy(stay) for stay in self.stays}
        assert self.stored() == self.truth()

    def whole_list(self, dated):
        extract = extract_of(self.stays, labs_of(self.stays))
        self.ingest(extract, self.today if dated else None, changes_only=False)
        self.archive.append((extract, self.today))
        self.told_everything()
        assert set(self.follow_up()) == {self.today}

    def changes(self, dated):
        changed = [s for s in self.stays if s not in self.sent or s.row() != self.sent[s].row()]
        self.ingest(extract_of(changed, self.new_labs()), self.today if dated else None, True)
        self.told_everything()

    @rule()
    def an_earlier_list_comes_again(self):
        extract, day = self.random.choice(self.archive)
        before = self.stored()
        self.ingest(extract, day)
        assert self.stored() == before

    def in_step(self):
        return all(
            s in self.sent and attrs.asdict(s) == attrs.asdict(self.sent[s]) for s in self.stays
        )

    @precondition(in_step)
    @rule(withdraw=st.booleans())
    def a_lab_is_typed_over(self, withdraw):
        for stay in self.one_of(s for s in self.stays if s.creatinine and self.is_last(s)):
            day = self.random.choice(sorted(stay.creatinine))
            how = {"date": day, "source": self.source}
            if (stay, day) not in self.typed_labs:
                self.typed_labs[stay, day] = value = None if withdraw else next(self.values)
                if withdraw:
                    self.centre.withdraw(stay.number, "creatinine", **how)
                else:
                    self.centre.update(stay.number, creatinine=value, **how)

    @precondition(in_step)
    @rule()
    def an_outcome_is_typed(self):
        for stay in self.one_of(self.waiting()):
            self.days_pass(1)
            self.typed_endings[stay] = ("too_sick", self.today)
            ending = {"outcome": "too_sick", "removed_on": self.today}
            self.centre.correct(stay.number, source=self.source, **ending)

    @precondition(in_step)
    @rule(announced=st.booleans())
    def a_record_number_changes(self, announced):
        self.days_pass(1)
        old, new = self.random.choice(self.stays).number, next(self.numbers)
        if announced:
            self.centre.merge(old, new, source=self.source)
        for stay in self.stays:
            stay.number = new if stay.number == old else stay.number
        self.whole_list(dated=announced)

    def history(self):
        history = self.centre.history()
        return history.take(history.listings["source"] == self.source)

    def follow_up(self):
        history = self.history()
        return history.end[history.cause == 0].tolist()

    @invariant()
    def no_removal_counts_beyond_the_follow_up_of_those_who_waited_on(self):
        history = self.history()
        assert (history.end[history.cause > 0] <= history.end[0]).all()

    def stored(self):
        history = self.history()
        labs = [{} for _ in range(len(history))]
        for row in history.updates.records():
            if row.get("creatinine"):
                labs[row["listing"]][row["date"]] = row["creatinine"]
        return {
            (r["patient_id"], r["listed_on"]): (r["blood_type"], r["outcome"], r["removed_on"], own)
            for r, own in zip(history.listings.records(), labs, strict=True)
        }

    def truth(self):
        def labs(stay):
            values = {d: self.typed_labs.get((stay, d), v) for d, v in stay.creatinine.items()}
            return {day: value for day, value in values.items() if value}

        return {
            (s.number, s.listed_on): (s.blood_type, *self.typed_endings.get(s, s.ending()), labs(s))
            for s in self.stays
        }

    def teardown(self):
        if self.archive:
            self.days_pass(1)
            self.whole_list(dated=False)


def test_the_store_ends_equal_to_the_truth(empty):
    sources = (f"hospital {n}" for n in itertools.count())
    briefly = settings(
        max_examples=5,
        stateful_step_count=20,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    with time_machine.travel(START, tick=False) as clock:
        run_state_machine_as_test(lambda: Hospital(empty, clock, next(sources)), settings=briefly)
    assert not empty.verify().problems


END = date(2021, 3, 2)
QUARTERS = [END - timedelta(91 * n) for n in range(6, -1, -1)]


def told(made, day, since=None):
    """The simulated list as known on `day`; or only what changed after `since`."""
    listings, updates, day = made.listings, made.updates, np.datetime64(day)
    listings = listings.take(listings["listed_on"] <= day)
    listings = listings.blanked(["outcome", "removed_on"], listings["removed_on"] > day)
    listings = listings.drop("died_on", "last_seen_on", "graft_failed_on")
    updates = updates.take(updates["date"] <= day)
    if since:
        since = np.datetime64(since)
        listings = listings.take(np.fmax(listings["listed_on"], listings["removed_on"]) > since)
        updates = updates.take(updates["date"] > since)
    return attrs.evolve(made, listings=listings, updates=updates, extracted_on=None)


def whole_lists(centre, made):
    for day in QUARTERS:
        centre.ingest(told(made, day))


def files_of_changes(centre, made):
    for since, day in itertools.pairwise([None, *QUARTERS]):
        centre.ingest(told(made, day, since), extracted_on=day, changes_only=True)


def lists_out_of_order(centre, made):
    for day in (QUARTERS[2], END, QUARTERS[0], QUARTERS[4], END):
        centre.ingest(told(made, day), extracted_on=day)


def outcomes_typed_since(centre, made):
    centre.ingest(told(made, END), extracted_on=END)
    for row in made.listings.take(made.listings["removed_on"] > np.datetime64(END)).records():
        if row["listed_on"] <= END:
            centre.correct(row["listing_id"], outcome=row["outcome"], removed_on=row["removed_on"])


@pytest.fixture(scope="module")
def made():
    return waitlist.simulate(300, seed=4, until=END + timedelta(365)).extract


def forecasts_after(deliver, made):
    with waitlist.connect(":memory:") as centre:
        deliver(centre, made)
        centre.train("cox")
        run = centre.score(on=END, days=[365])
    order = np.argsort(run["listing_id"])
    return np.array([run["death_365"][order], run["transplant_365"][order]])


@pytest.fixture(scope="module")
def from_one_extract(made):
    return forecasts_after(lambda c, made: c.ingest(told(made, END), extracted_on=END), made)


@pytest.mark.parametrize(
    "deliver", [whole_lists, files_of_changes, lists_out_of_order, outcomes_typed_since]
)
def test_models_trained_from_each_kind_of_delivery_agree(deliver, made, from_one_extract):
    assert forecasts_after(deliver, made) == pytest.approx(from_one_extract, abs=0.01)
