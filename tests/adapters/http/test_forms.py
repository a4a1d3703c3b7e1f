"""Forms that are sent from a stale page, or with something wrong in them."""

import json
import re
from datetime import date
from html import unescape

import pytest

import waitlist
from tests.adapters.http.server import mounted, send
from tests.fixtures.files import table
from tests.fixtures.review import days_later

LABS = "MRN,Collected,Test,Result,Units"


@pytest.fixture
def site(untrained):
    with mounted(untrained) as client:
        yield client


def faults_in(reply):
    assert reply.status == 422
    return [
        unescape(text) for text in re.findall(r'class="(?:fault|refusal).*?>(.*?)<', reply.json)
    ]


def test_a_page_that_was_opened_before_a_removal_changes_nothing(site, untrained):
    removal = {"form": "remove", "removed_on": "2021-03-01"}
    assert send(site, "/candidates/1", removal | {"outcome": "transplant"}).status == 303
    for late in (removal | {"outcome": "death"}, {"form": "decide", "referral": "referred"}):
        (fault,) = faults_in(send(site, "/candidates/1", late))
        assert fault == "This listing ended on 2021-03-01, so that was not saved."
    (listing,) = untrained.patient("007").listings
    assert (listing.outcome, listing.events) == ("transplant", ())


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"form": "remove", "outcome": "death", "removed_on": "2021-01-20"}, "lab of 2021-02-01"),
        ({"form": "enter", "date": "2021-03-03", "inr": "2"}, "is in the future"),
        ({"form": "enter", "date": "2021-03-02"}, "Fill in at least one"),
        ({"form": "enter", "date": "2021-03-02", "exception_until": "2021-02-01"}, "is before"),
        ({"form": "amend", "result": "inr 2021-02-01", "value": "n/a", "reason": "x"}, "a number"),
    ],
)
def test_what_cannot_be_so_is_refused_beside_its_field(site, untrained, fields, fault):
    batch = untrained.update("007", date=date(2021, 2, 1), inr=2).batch
    reply = send(site, "/candidates/1", fields)
    assert fault in faults_in(reply)[0]
    assert (reply.json.count('aria-invalid="true"'), untrained.store.last_batch()) == (1, batch)


def test_a_held_test_can_only_be_given_a_meaning_and_an_answer_can_be_forgotten(site, untrained):
    untrained.ingest(table(f"{LABS}\nP1,2021-03-01,Creat POCT ward,3.1,mg/dL"), hold=True)
    page = site.get("/imports").json
    assert "mapping" not in page and "answer-typed" not in page
    form = {"form": re.search(r'value="(held-\w+)"', page)[1]}
    assert faults_in(send(site, "/imports", form | {"answer": "yes"})) == ["Give an answer."]
    send(site, "/imports", form | {"answer": "creatinine"})
    assert (untrained.listings()["creatinine"][0], len(untrained.held())) == (3.1, 0)

    assert "is read as creatinine" in site.get("/imports").json
    path = json.dumps(["values", "test", "Creat POCT ward"])
    send(site, "/imports", {"form": "forget", "source": "centre", "forget": path})
    assert untrained.contract().words("test") == {}


def test_a_form_that_outlives_its_sign_in_says_that_it_was_not_saved(site):
    reply = send(site, "/candidates/1", {"form": "decide"}, by=None, token="x.y")
    assert (reply.status, "was not saved" in reply.json) == (401, True)


def test_a_typed_status_that_later_lists_contradict_is_flagged(untrained):
    def flags_after_a_list(days, status):
        with days_later(days):
            listed = f"listing_id,listed_on,status\n007,2021-01-01,{status}"
            untrained.ingest(table(listed), extracted_on=date.today())
            return untrained.waiting()["flags"][0]

    assert "typed in" not in flags_after_a_list(0, "active")
    untrained.update("007", active=False)
    assert "typed in" in flags_after_a_list(7, "active")
    assert "typed in" not in flags_after_a_list(14, "inactive")


def test_an_unknown_column_of_reasons_is_asked_about_and_one_number_has_one_role(tmp_path):
    (tmp_path / "list.csv").write_text(
        "Hosp No,Listing Date,Status,Removal Date,Comment\n"
        "0041,2021-01-04,Removed,2021-02-01,Gone to stay abroad\n0042,2021-01-04,Active,,\n"
    )
    (tmp_path / "labs.csv").write_text("Hosp No,date,inr\n0041,2021-01-04,2\n0042,2021-01-04,3\n")
    with waitlist.connect(":memory:") as centre:
        with pytest.raises(waitlist.BadInput, match="Which column says why") as refusal:
            centre.ingest(tmp_path, accept=True)
        (choice,) = refusal.value.questions[0].choices
        words = {"values": {"outcome": {"Gone to stay abroad": "transferred"}}}
        centre.ingest(tmp_path, accept=True, mapping=choice.mapping | words)
        assert centre.contract().files["labs.csv"].header("patient_id") == "Hosp No"
