"""The service, driven over HTTP."""

import gzip
import json
import logging
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from unittest import mock

import hl7
import pytest
import sqlalchemy as sa

import waitlist
from tests.adapters.http.server import CSV, FHIR, HL7, MESSAGES, SECRETS, TOKENS, mounted, row
from tests.fixtures.files import latest, table

DRAWN = datetime(2021, 3, 3, 8, 30)
VIEWS = [f"/listings/L2/{view}" for view in ("forecast", "explanation", "audit")]
LISTS = ["/waiting", "/worklist", "/rising", "/due"]


@pytest.fixture
def client(small):
    with mounted(small) as running:
        yield running


@pytest.mark.parametrize("kind", MESSAGES)
def test_a_result_gives_its_stored_forecast_and_is_stored_once(client, small, kind):
    message = MESSAGES[kind]("BERT-2", 2.4, DRAWN)
    first = client.post(message, kind)
    (forecast,) = first.json["forecasts"]
    # A man with bilirubin 2.5, INR 1, sodium 131 and albumin 3.5 or more. MELD 3.0 is
    # 6 + 4.56 ln 2.5 + 0.82 × 6 − 0.24 × 6 × ln 2.5 + 11.14 ln 2.4 = 23.53.
    assert (forecast["listing_id"], forecast["creatinine"], forecast["meld3"]) == ("L2", 2.4, 24)

    again = client.post(message, kind, by="ward")
    assert (again.json["batch"], again.json["forecasts"]) == (None, [forecast])
    assert client.get("/listings/L2/forecast") == (200, forecast)
    assert small.verify().entries == 3
    assert [small.store.batches()[-1].stamp.by, *small.audit("L2")["made_by"]] == ["lab", "lab"]


@pytest.mark.parametrize("kind", ["application/hl7-v2", HL7, "text/plain; charset=UTF-8"])
def test_a_sender_that_asks_for_hl7_gets_an_acknowledgement(client, small, kind):
    message = MESSAGES[HL7]("BERT-2", 2.4, DRAWN)

    reply = client.post(message, kind, Accept="application/hl7-v2, */*;q=0.1")

    ack = hl7.parse(reply.json)
    assert (reply.status, str(ack.segment("MSA"))) == (200, "MSA|AA|20210303083000")
    header = [str(ack.segment("MSH")[field]) for field in (3, 5, 9, 11, 12)]
    assert header == ["WAITLIST", "LAB", "ACK^R01^ACK", "P", "2.5.1"]
    assert latest(small, "L2")["creatinine"] == 2.4
    assert client.post(message, kind, Accept="*/*").json["batch"] is None


def test_a_refused_batch_gets_an_error_for_each_message_and_stores_nothing(client, small):
    good, bad = (MESSAGES[HL7]("BERT-2", value, DRAWN) for value in (2.4, r"2\F\4"))

    reply = client.ask("POST", "/results?_format=hl7", (good + bad).encode(), Content_Type=HL7)

    acks = hl7.parse_batch(reply.json)
    assert (reply.status, [ack["MSA.1"] for ack in acks]) == (200, ["AE", "AE"])
    assert "message 2, creatinine: '2|4 mg/dL' is not a number" in acks[0]["ERR.8"]
    assert small.verify().entries == 1


def test_only_a_message_of_hl7_from_a_known_sender_is_acknowledged(client):
    assert client.post(MESSAGES[HL7]("BERT-2", 2, DRAWN), HL7, by=None, Accept=HL7).status == 401
    for broken in ("MSH|^~", "MSH||^~\\&|LAB"):
        assert client.post(broken, HL7, Accept=HL7).status == 422
    assert client.post(row("BERT-2", 2.4, DRAWN), Accept=HL7).json["batch"] == 2


def test_only_those_whom_a_message_changed_are_scored_again(client, small):
    client.post(row("ANNA-1", 2.0, DRAWN))
    both = row("ANNA-1", 2.0, DRAWN) + row("BERT-2", 3.0, DRAWN).partition("\n")[2]
    forecasts = client.post(both).json["forecasts"]
    assert [(one["listing_id"], one["run_id"]) for one in forecasts] == [("007", 1), ("L2", 2)]


def test_a_result_that_was_imported_but_never_scored_gets_its_forecast(client, small):
    message = row("BERT-2", 2.4, DRAWN)
    small.score()
    small.ingest(message.encode())
    (forecast,) = client.post(message).json["forecasts"]
    assert (forecast["run_id"], forecast["creatinine"]) == (2, 2.4)


def test_a_removed_listing_keeps_its_result_and_has_no_forecast(client, small):
    reply = client.post(row("CARL-3", 2.4, datetime(2021, 1, 20, 8)))
    assert (reply.status, reply.json["batch"], reply.json["forecasts"]) == (200, 2, [])
    assert "removed on 2021-02-01" in client.get("/listings/L3/forecast").json["detail"]


def test_the_current_forecast_follows_what_others_store(client, small):
    assert client.get("/listings/L2/forecast").json["run_id"] == 1
    small.update("L2", date=DRAWN, inr=3)
    assert [client.get("/listings/L2/forecast").json["inr"] for _ in range(2)] == [3, 3]
    assert [one["inr"] for one in client.get("/listings/L2/audit").json] == [1, 3]


def test_a_trained_centres_views_are_those_of_the_library(trained_db, cli):
    with waitlist.connect(trained_db) as centre, mounted(centre) as client:
        scored = cli("score", "--db", trained_db, "--format", "json").rows[3]
        listing = f"/listings/{scored['listing_id']}"
        assert client.get(f"{listing}/forecast").json == pytest.approx(scored, abs=1e-12)
        explained = client.get(f"{listing}/explanation").json
        assert (explained["run_id"], bool(explained["drivers"])) == (scored["run_id"], True)
        views = (centre.waiting, centre.worklist, centre.rising, centre.labs_due)
        for path, view in zip(LISTS, views, strict=True):
            assert client.get(path).json == json.loads(json.dumps(list(view()), default=str))
        assert len(centre.runs()) == 2


def test_a_read_only_database_is_viewed_and_takes_no_result(small, tmp_path):
    url = f"sqlite:///file:{tmp_path}/small.db?mode=ro&uri=true"
    with waitlist.connect(url) as centre, mounted(centre) as client:
        assert [client.get(path).status for path in (*VIEWS, "/waiting", "/due")] == [200] * 5
        assert client.get(VIEWS[0]).json["run_id"] is None
        assert client.post(row("BERT-2", 2.4, DRAWN)).status == 503


def test_nothing_but_health_and_the_description_comes_without_a_good_token(client, small):
    for by in (
        None,
        "wrong",
        SECRETS["lab"][:-1],
        SECRETS["lab"] + "x",
        "lab:" + SECRETS["lab"],
        "é",
    ):
        paths = [*VIEWS, *LISTS, "/listings/nobody/forecast"]
        assert {client.get(path, by).status for path in paths} == {401}
        assert client.post(row("BERT-2", 2.4, DRAWN), by=by).status == 401
    assert small.verify().entries == 1
    assert client.get("/health", None) == (200, {"status": "ok"})
    described = client.get("/openapi.json", None).json["paths"]
    assert {"/results", "/listings/{id}/forecast", *LISTS} <= set(described)


def test_a_bad_body_is_refused_with_its_cause_and_stores_nothing(client, small):
    good = row("BERT-2", 2.4, DRAWN)
    for body, kind, status, cause in [
        (good + "ANNA-1,2021-03-03,high\n", CSV, 422, "'high'"),
        (MESSAGES[FHIR]("BERT-2", 2.4, DRAWN)[:-9], FHIR, 422, "JSON"),
        ("[" * 100_000, FHIR, 422, "Nothing was stored"),
        ("MSH|^~", HL7, 422, "Nothing was stored"),
        ("", CSV, 422, "empty"),
        (bytes(range(256)), CSV, 422, "Nothing was stored"),
        (gzip.compress(good.encode()), CSV, 415, "uncompressed"),
        (good, "text/csv; charset=klingon", 422, "klingon"),
        (good, "application/xml", 415, "text/csv"),
    ]:
        reply = client.post(body, kind)
        assert (reply.status, cause in reply.json["detail"]) == (status, True), reply
    assert [client.get(f"/listings/{i}/forecast").status for i in ("no/body", "%00")] == [404] * 2
    assert small.verify().entries == 1


def test_an_oversized_body_is_refused_whether_or_not_it_states_its_length(client):
    assert client.post(None, Content_Length=str(2**40)).status == 413
    assert client.post(b"x" * 2**20 for _ in range(11)).status == 413


def test_the_log_says_who_saw_or_changed_which_key_and_no_more(client, small, caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    (key,) = small.store.find(["L2"])["key"]
    client.post(row("BERT-2", 2.47, DRAWN))
    client.post(row("BERT-2", "2.47x", DRAWN))
    client.get("/listings/L2/audit", "ward")
    client.get("/listings/L2x/forecast", "ward")
    monkeypatch.setattr(waitlist.Centre, "audit", lambda _, listing_id, source: int(listing_id))
    assert client.get("/listings/L2/audit").status == 500

    assert f"event=received by=lab batch=2 keys={key} changed={key}" in caplog.messages
    assert "event=ingested batch=2 listings=0 updates=1 by=lab" in caplog.messages
    assert f"event=read by=ward route=audit keys={key}" in caplog.messages
    assert "event=failed error=ValueError" in caplog.text
    ours = "".join(one.message for one in caplog.records if one.name != "uvicorn.access")
    assert not re.search("|".join(["L2", "BERT", r"2\.47", *SECRETS.values()]), ours)


def test_eight_clients_at_once_each_get_their_own_forecast(database, empty, serve):
    listings = "".join(f"W{n},P{n},2021-01-01,50,F\n" for n in range(8))
    empty.ingest(table("listing_id,patient_id,listed_on,age,sex\n" + listings))
    server = serve(database)

    def send(number):
        for step, (kind, message) in enumerate(MESSAGES.items()):
            value = round(1 + number / 4 + step / 10, 2)
            reply = server.post(message(f"P{number}", value, DRAWN.replace(day=3 + step)), kind)
            (forecast,) = reply.json["forecasts"]
            assert (forecast["listing_id"], forecast["creatinine"]) == (f"W{number}", value)
            assert server.get(f"/listings/W{number}/forecast").json == forecast

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(send, range(8)))
    assert (empty.verify().ok, empty.verify().entries) == (True, 1 + 8 * 3 * 2)
    assert not re.search(r"\b[WP]\d\b", server.log.read_text())


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_lost_connection_is_a_reason_to_retry_and_leaves_no_traceback(database, centre, caplog):
    engine, message = sa.create_engine(database, poolclass=sa.NullPool), row("BERT-2", 2.4, DRAWN)
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    receive = waitlist.Centre.receive

    def cut_off(self, *inputs, **options):
        with self.store.together(), engine.connect() as administrator:
            administrator.exec_driver_sql(f"SELECT pg_terminate_backend(pid, 5000) {others}")
            return receive(self, *inputs, **options)

    with mounted(centre) as client:
        with mock.patch.object(waitlist.Centre, "receive", cut_off):
            assert client.post(message).status == 503
        assert client.post(message).status == 200
    assert "Traceback" not in caplog.text


DIE_BEFORE_REPLYING = """
import os, signal, waitlist
receive = waitlist.Centre.receive
def fatal(*arguments, **options):
    receive(*arguments, **options)
    os.kill(os.getpid(), signal.SIGKILL)
waitlist.Centre.receive = fatal
"""


def test_a_message_resent_after_a_kill_is_stored_once_and_answered(database, centre, serve):
    doomed, message = (
        serve(database, prelude=DIE_BEFORE_REPLYING),
        MESSAGES[HL7]("BERT-2", 3, DRAWN),
    )
    with pytest.raises(ConnectionError):
        doomed.post(message, HL7)
    assert doomed.process.wait() == -signal.SIGKILL
    assert latest(centre, "L2")["creatinine"] == 3

    with mounted(centre) as client:
        (forecast,) = client.post(message, HL7).json["forecasts"]
    assert (forecast["run_id"], forecast["creatinine"]) == (1, 3)
    assert (centre.verify().ok, centre.verify().entries) == (True, 3)


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        ("", "needs WAITLIST_TOKENS"),
        ("lab:s3cret", "Token 1 is weak"),
        (f"{TOKENS},desk:{'s3cret' * 9}", "Token 3 is weak"),
        ("s3cret" + SECRETS["lab"], "Token 1 is not name:secret"),
        (f"{TOKENS},desk:{SECRETS['lab']}", "Token 3 repeats"),
        (TOKENS, "no waiting list"),
    ],
)
def test_it_does_not_start_without_strong_tokens_and_a_list(
    cli, monkeypatch, tmp_path, tokens, message
):
    monkeypatch.setenv("WAITLIST_TOKENS", tokens)
    result = cli("serve", "--port", 0, "--db", tmp_path / "absent.db")
    assert (result.exit_code, message in result.stderr) == (1, True)
    assert "s3cret" not in result.output and SECRETS["lab"] not in result.output
