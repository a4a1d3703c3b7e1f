"""The format of a contract, and the message that asks for what it lacks."""

import json
import pickle
import tomllib
from datetime import date

import pytest

from waitlist.domain.contract import Contract, ListKind
from waitlist.domain.errors import BadInput
from waitlist.domain.problems import Problems
from waitlist.domain.questions import Choice, Question, Unanswered

MAPPING = """
list = "whole"
covers_from = 2020-01-01
current = "weight_kg"
units = {creatinine = "umol/L"}
values.sex = {Weiblich = "F", 1 = "M"}

[files."labs*.csv"]
complete = 30
ignore = ["Ward"]
columns = {date = "Entnahme", specimen = ""}
"""


def test_a_contract_survives_being_stored_and_being_printed():
    contract = Contract.of(tomllib.loads(MAPPING))

    assert (contract.list, contract.covers_from) == (ListKind.WHOLE, date(2020, 1, 1))
    assert (contract.current, contract.files["labs*.csv"].complete) == (("weight_kg",), 30)
    assert Contract.of(json.loads(json.dumps(contract.as_document()))) == contract
    assert Contract().amended(tomllib.loads(contract.as_toml())) == contract
    assert contract.translated({"sex": "WEIBLICH", "inr": 1.0}) == {"sex": "F", "inr": 1.0}


def test_a_mapping_overrules_only_what_it_names():
    labs = {"complete": False, "columns": {"test": "WARD"}, "ignore": ["entnahme"]}
    mapping = {"at_listing": ["weight_kg"], "values": {"Sex": {"1.0": "F"}}}

    contract = Contract.of(tomllib.loads(MAPPING)).amended(mapping | {"files": {"labs*.csv": labs}})

    assert (contract.list, contract.current, contract.at_listing) == ("whole", (), ("weight_kg",))
    assert contract.words("sex") == {"weiblich": "F", "1": "F"}
    assert contract.as_document()["files"]["labs*.csv"] == {
        "complete": False,
        "columns": {"specimen": "", "test": "WARD"},
        "ignore": ["entnahme"],
    }


def test_what_is_taken_out_of_a_printed_contract_is_forgotten():
    contract = Contract.of(tomllib.loads(MAPPING))
    edited = contract.as_toml().replace('creatinine = "umol/L"', "")

    assert contract.amended(tomllib.loads(edited)).units == {}


@pytest.mark.parametrize(
    ("mapping", "fault"),
    [
        ("colums = {}", "m.toml: 'colums' is not one of kind, date_order, ignore, columns"),
        ("files.a.kind = 'labs'", "m.toml: files.a.kind must be one of listings, updates"),
        ("files.a.zone = 'UTC'", "m.toml: files.a: 'zone' is not one of"),
        ("files.a.complete = 'yes'", "files.a.complete must be true, false or a number of days"),
        ("date_order = 'ymd'", "date_order must be one of dmy, mdy"),
        ("covers_from = 'May'", "covers_from must be a date"),
        ("columns = 'date'", "columns must hold lines such as"),
        ("columns.date = ['a']", "columns.date must be text"),
        ("values.sex = 'F'", "values.sex must hold lines such as"),
        ("values.sex.W = '???'", "replace ??? for 'W'"),
    ],
)
def test_a_faulty_mapping_is_refused_by_its_key(mapping, fault):
    with pytest.raises(BadInput) as refused:
        Contract.of(tomllib.loads(mapping), "m.toml")

    assert fault in str(refused.value)


def test_a_refusal_offers_to_accept_only_if_it_has_a_proposal():
    whole = Choice("everyone who waits", {"list": "whole"})
    unread = Choice("not read", {"ignore": ["Ward"]})
    open_one, proposed = Question("Who is in it?", (whole,)), Question("Ward?", (unread,), unread)

    both = pickle.loads(pickle.dumps(Unanswered([open_one, proposed], ["a.csv: is empty."])))

    assert "--accept" not in str(Unanswered([open_one]))
    assert str(both).startswith("Nothing was stored: 1 problem and 2 questions.\n  a.csv: is")
    assert "Proposed: not read." in str(both)
    assert "--accept" in str(both)
    assert str(both).endswith(both.draft)
    assert tomllib.loads(both.draft) == {"list": "???", "ignore": ["Ward"]}


def test_accepting_answers_only_the_questions_that_have_a_proposal():
    unread, problems = Choice("not read", {"ignore": ["Ward"]}), Problems(accept=True)

    assert problems.ask(Question("Ward?", (unread,), unread)) == unread
    problems.raise_any()
    assert problems.ask(Question("Bed?", (unread,))) is None
    with pytest.raises(Unanswered, match="1 question"):
        problems.raise_any()
