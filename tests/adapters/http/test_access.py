"""Who may see and change what on the team's pages."""

import logging
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest

import waitlist
from tests.adapters.http.server import CSV, FORM, SECRETS, mounted, send, token_in
from tests.fixtures.review import days_later

READER, PROXY = "rK4mW9zB2xT6vN1qH8cY5dJs", "uP7fL3aG0eR9sV5nX2kM8bQw"
PAGES = ["/", "/imports", "/referral", "/meetings", "/left", "/programme", "/model"]
PAGES += ["/candidates/2", "/candidates/2/record", "/runs/1"]
DECISION = {"form": "decide", "referral": "referred", "reason": "A sister has come forward"}


@pytest.fixture
def site(small, last_day):
    with mounted(small, readers={"student": READER}) as client:
        yield client


def signed_in(site, secret=SECRETS["ward"]):
    reply = site.ask("POST", "/sign-in", urlencode({"secret": secret}), None, Content_Type=FORM)
    assert reply.status == 303
    cookie = site.headers["Set-Cookie"]
    assert {"HttpOnly", "SameSite=lax", "Path=/liver/"} <= set(cookie.split("; "))
    return {"Cookie": cookie.partition(";")[0]}


def test_a_stranger_sees_no_patient_and_changes_nothing(site, small):
    head = small.verify().head
    for by in (None, "a-wrong-secret"):
        replies = [site.get(path, by) for path in (*PAGES, "/candidates/99", "/meetings/1")]
        replies += [send(site, path, DECISION, by, "x.y") for path in ("/candidates/2", "/find")]
        assert {reply.status for reply in replies} == {401}
        assert len({reply.json for reply in replies[:-2]}) == 1
        assert not re.search("BERT|L2", replies[0].json)
    assert small.verify().head == head


def test_every_page_opens_with_a_token_is_not_cached_and_logs_no_identifier(site, caplog):
    with caplog.at_level(logging.INFO, "waitlist"):
        for path in PAGES:
            assert (path, site.get(path, READER).status) == (path, 200)
            assert site.headers["Cache-Control"] == "no-store"
            assert "frame-ancestors 'none'" in site.headers["Content-Security-Policy"]
        assert send(site, "/find", {"id": "BERT-2"}).status == 303
        assert site.headers["Location"] == "/liver/candidates/2"
        assert "/liver/candidates/2" in send(site, "/find", {"id": "bert"}).json
        send(site, "/candidates/2", {"form": "enter", "date": "2021-03-02", "inr": "77.7"})
    assert "event=read by=student route=candidate keys=2" in caplog.text
    assert not re.search(r"BERT|L2|77\.7", caplog.text)


def test_a_reader_may_ask_what_if_but_gets_403_for_any_write(site, small):
    site.get("/")
    batch = small.store.last_batch()
    writes = [("/candidates/2", DECISION), ("/", {"form": "close", "run": 1})]
    writes += [("/imports", {"form": "upload"}), ("/model", {"form": "train"})]
    assert {send(site, path, fields, READER).status for path, fields in writes} == {403}
    assert site.post("patient_id,date,inr\nBERT-2,2021-03-02,2\n", CSV, READER).status == 403
    assert (small.store.last_batch(), len(small.meetings())) == (batch, 0)

    assert send(site, "/candidates/2", {"form": "what_if", "inr": 3}, READER).status == 200
    assert "Record a decision" not in site.get("/candidates/2", READER).json


def test_a_form_needs_its_own_users_token_and_must_come_from_this_site(site, small):
    cookie = signed_in(site)
    others = token_in(site.get("/meetings", "lab").json)
    for forged in ({"token": "x.y"}, {"token": others}, {"Sec_Fetch_Site": "same-site"}):
        assert send(site, "/candidates/2", DECISION, None, **cookie, **forged).status == 403
    assert site.post("x", Sec_Fetch_Site="cross-site").status == 403
    assert len(small.decisions()) == 0

    assert send(site, "/candidates/2", DECISION, None, **cookie).status == 303
    assert list(small.decisions()["decided_by"]) == ["ward"]


def test_a_form_that_is_sent_twice_at_once_is_stored_once(site, small):
    batch, token = small.store.last_batch(), token_in(site.get("/candidates/2", "ward").json)
    with ThreadPoolExecutor(4) as pool:
        sent = pool.map(lambda _: send(site, "/candidates/2", DECISION, token=token), range(4))
        assert [reply.status for reply in sent] == [303] * 4
    assert small.store.last_batch() == batch + 1


def test_a_sign_in_ends_when_idle_after_twelve_hours_and_on_signing_out(site):
    def is_open_at(hour, cookie, days=0):
        with days_later(days, hour):
            return site.ask("GET", "/meetings", by=None, **cookie).status == 200

    with days_later(hour=6):
        idle, busy = signed_in(site), signed_in(site)
    assert [is_open_at(hour, busy) for hour in range(7, 18)] == [True] * 11
    assert (is_open_at(17, idle), is_open_at(19, busy)) == (False, False)

    cookie = signed_in(site)
    assert send(site, "/sign-out", {}, None, **cookie).status == 303
    assert site.ask("GET", "/", by=None, **cookie).status == 401
    assert site.get(f"/sign-in?key={SECRETS['ward']}", None).status == 200
    assert "Set-Cookie" not in site.headers


def test_only_the_proxy_may_name_a_person(small, last_day):
    with pytest.raises(waitlist.InvalidValue, match="add a token named proxy"):
        waitlist.asgi_app(small, SECRETS, user_header="X-User")
    with mounted(small, readers={"proxy": PROXY}, user_header="X-User") as site:
        assert "dr.a (read only)" in site.ask("GET", "/meetings", by=PROXY, X_User="dr.a").json
        assert site.get("/meetings", PROXY).status == 401
        assert site.ask("GET", "/meetings", by=None, X_User="dr.a").status == 401
        send(site, "/candidates/2", DECISION, "ward", X_User="dr.a")
    assert list(small.decisions()["decided_by"]) == ["ward"]


def test_with_no_tokens_it_serves_one_person_on_this_computer_by_a_link(serve, cli, tmp_path):
    server = serve(tmp_path / "new.db", tokens=None)
    assert server.get("/imports", None).status == 401
    assert server.get("/sign-in?key=guessed", None).status == 401
    assert server.get(re.search(r"/sign-in\S+", server.log.read_text())[0], None).status == 303
    cookie = server.headers["Set-Cookie"].partition(";")[0]
    assert (
        "The first upload starts it" in server.ask("GET", "/imports", by=None, Cookie=cookie).json
    )
    assert not (tmp_path / "new.db").exists()

    result = cli("serve", "--host", "0.0.0.0", "--db", tmp_path / "new.db")
    assert (result.exit_code, "needs WAITLIST_TOKENS" in result.stderr) == (1, True)
