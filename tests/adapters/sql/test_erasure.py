"""An erased patient leaves no trace, stays out, and the record still verifies."""

import json
import random
import subprocess
from contextlib import suppress
from datetime import date
from hashlib import blake2b
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa

import waitlist
from tests.fixtures.files import LISTINGS, UPDATES, latest, table
from waitlist.domain.table import Table
from waitlist_adapters.sql import barring

MARCH = date(2021, 3, 2)


def test_erasure_leaves_no_trace_and_a_record_that_verifies(centre, sql):
    centre.update("L3", date=date(2020, 12, 1), creatinine=2.71828)
    runs = [centre.score(on=date(2021, 1, 20)), centre.score(on=MARCH)]
    head = centre.verify().head
    traces = [b"CARL-3", b"12.3456", b"2.71828", *_as_doubles(12.3456), *_as_doubles(2.71828)]
    assert sum(trace in _bytes_on_disk(sql) for trace in traces) >= 4

    assert centre.erase("CARL-3") == 1

    assert not any(trace in _bytes_on_disk(sql) for trace in traces)
    assert centre.listings()["listing_id"].tolist() == ["007", "L2"]
    assert centre.verify(head)
    assert all(centre.replay(run.id) for run in runs)
    assert sql("SELECT listings FROM waitlist_erasures") == [(1,)]


def test_the_record_goes_on_after_erasures(centre):
    centre.score(on=date(2021, 1, 20))
    centre.erase("CARL-3")
    centre.erase("ANNA-1")
    centre.ingest(table("listing_id,listed_on\nL4,2021-03-01"))
    assert latest(centre, "L4")["bilirubin"] is None
    assert centre.verify()


def test_a_forged_erasure_fails_verification(centre, sql):
    sql("INSERT INTO waitlist_erased VALUES (2, 3, 1, 1, '00')")
    sql("DELETE FROM waitlist_updates WHERE key = 2")
    assert "erasure 1 has rows but is not in the ledger" in centre.verify().problems


def test_only_the_erased_are_barred_until_they_are_readmitted(centre, sql):
    def barred(column, *identifiers, source="centre"):
        with sql.engine.connect() as connection:
            return barring.barred(
                connection, source, column, np.array(identifiers, object)
            ).tolist()

    centre.erase("ANNA-1")
    assert barred("listing_id", "007", "7", "L2", "ANNA-1", None) == [True] + [False] * 4
    assert barred("patient_id", "ANNA-1", "007") == [True, False]
    assert barred("patient_id", "ANNA-1", source="srtr") == [False]

    with pytest.raises(waitlist.NotFound):
        centre.readmit("CARL-3")
    centre.readmit("ANNA-1")
    centre.ingest(table(LISTINGS), table(UPDATES))
    assert sorted(centre.listings()["listing_id"]) == ["007", "L2", "L3"]
    assert centre.verify()


def test_the_next_extract_brings_no_erased_patient_back_under_any_identifier(centre):
    centre.merge("ANNA-1", "ANNA-9")
    centre.erase("ANNA-9")
    centre.ingest(table(LISTINGS + "L8,ANNA-1,2021-03-01,61,F,O,,"), table(UPDATES))
    assert centre.listings()["listing_id"].tolist() == ["L2", "L3"]


def test_a_digest_made_without_leading_zeros_bars_no_stored_patient(centre, sql):
    # As release 0.2.0 made it on erasing a listing "07". The listing "007" is stored.
    digest = blake2b(b"centre\0listing_id\0" + b"7", key=b"secret", digest_size=16).hexdigest()
    columns = "id, listings, secret, barred"
    sql(f"INSERT INTO waitlist_erasures ({columns}) VALUES (1, 1, 'secret', '{digest}')")
    with centre.store.facts() as facts:
        barred = facts.erased("centre", "listing_id", np.array(["7", "07", "007"], object))
    assert barred.tolist() == [True, True, False]


def test_a_number_that_is_later_merged_with_an_erased_one_is_barred_and_readmitted_with_it(centre):
    relisted = "listing_id,patient_id,listed_on\nL9,NEW-9,2021-03-01"
    centre.erase("ANNA-1")
    centre.ingest(table("old_patient_id,new_patient_id\nANNA-1,NEW-9"))
    centre.ingest(table(relisted), changes_only=True)
    assert centre.listings()["listing_id"].tolist() == ["L2", "L3"]

    centre.readmit("ANNA-1")
    centre.ingest(table(relisted), changes_only=True)
    assert centre.listings()["listing_id"].tolist() == ["L2", "L3", "L9"]


def test_the_text_of_anothers_event_goes_if_it_names_the_erased(centre, sql):
    centre.update("L2", date=date(2021, 2, 1), hold="See notes_CARL-3.txt", until="2021-02-05")
    centre.update("L2", date=date(2021, 2, 10), hold="Sepsis", until="2021-02-15")
    centre.update("007", date=date(2021, 2, 1), hold="Caring for carl-3")
    centre.withdraw("007", "hold", date=date(2021, 2, 1))

    centre.erase("CARL-3")

    assert b"carl-3" not in _bytes_on_disk(sql).lower()
    texts = "SELECT text FROM waitlist_current_events ORDER BY starts_on"
    assert sql(texts) == [("(erased)",), ("Sepsis",)]
    assert centre.update("L2", date=date(2021, 2, 20), inr=1.1).events == 0
    assert centre.verify()


def test_a_reason_goes_if_it_was_shared_with_the_erased_or_names_them(centre, sql):
    labs = "listing_id,date,inr\n007,2021-03-01,2\nL2,2021-03-01,1.3"
    centre.ingest(table(labs), reason="Tubes swapped")
    for inr, reason in enumerate(["Was anna-1's.", "Not ANNA-10, order 5.007"], start=2):
        centre.update("L2", date=MARCH, inr=inr, reason=reason)
    head = centre.verify().head

    centre.erase("ANNA-1")

    reasons = sql("SELECT reason FROM waitlist_changes WHERE reason IS NOT NULL ORDER BY batch")
    assert reasons == [("(erased)",), ("(erased)",), ("Not ANNA-10, order 5.007",)]
    assert b"Tubes" not in _bytes_on_disk(sql)
    assert centre.verify(head)


@pytest.fixture
def send(empty, tmp_path):
    """Import one version of a creatinine of 2021-02-26 as FHIR."""

    def send(patient, value, version, identifier="ORDER-77"):
        observation = {
            "resourceType": "Observation",
            "id": identifier,
            "meta": {"versionId": str(version)},
            "status": "final" if version == 1 else "corrected",
            "code": {"coding": [{"system": "http://loinc.org", "code": "2160-0"}]},
            "subject": {"identifier": {"value": patient}},
            "effectiveDateTime": "2021-02-26",
            "valueQuantity": {"value": value, "unit": "mg/dL"},
        }
        path = tmp_path / "result.json"
        path.write_text(json.dumps(observation))
        empty.ingest(path)

    return send


def test_a_result_that_was_misfiled_under_another_goes_with_the_forecasts_on_it(centre, send, sql):
    runs = [centre.score(on=MARCH)]
    send("BERT-2", 6.54321, 1)
    runs += [centre.score(on=MARCH), centre.score(on=date(2021, 2, 25))]
    send("ANNA-1", 6.54321, 2)
    runs.append(centre.score(on=MARCH))
    head = centre.verify().head

    assert centre.store.erase(np.array([1])).forecasts_of_others == 1

    traces = [b"6.54321", b"ORDER-77", *_as_doubles(6.54321)]
    assert [trace for trace in traces if trace in _bytes_on_disk(sql)] == []
    assert centre.audit("L2")["run_id"].tolist() == [1, 3, 4]
    assert sql("SELECT count(*) FROM waitlist_links WHERE substr(link, 1, 2) = '#r'") == [(0,)]
    assert centre.verify(head)
    assert all(centre.replay(run.id) for run in runs)
    centre.update("L2", date=MARCH, inr=1.1)
    assert latest(centre, "L2")["creatinine"] == 1.2
    centre.erase("BERT-2")
    assert centre.verify(head)


def test_a_misfiled_result_that_is_sent_again_is_still_moved_away(centre, send, sql):
    for erases in (True, False):
        send("BERT-2", 6.54321, 1)
        send("ANNA-1", 6.54321, 2)
        if erases:
            centre.erase("ANNA-1")
    assert latest(centre, "L2")["creatinine"] == 1.2
    assert b"ANNA-1" not in _bytes_on_disk(sql)


def test_a_forecast_that_shared_the_inputs_of_a_deleted_one_stays(centre, send):
    centre.update("L2", date=date(2021, 3, 1), creatinine=1.9)
    send("BERT-2", 6.54321, 1)
    centre.score(on=MARCH)
    send("ANNA-1", 6.54321, 2)
    later = centre.score(on=MARCH)

    centre.erase("ANNA-1")

    assert [(row["run_id"], row["creatinine"]) for row in centre.audit("L2")] == [(2, 1.9)]
    assert centre.replay(later.id)
    assert centre.verify()


def test_the_true_owner_keeps_a_result_that_was_misfiled_under_the_erased(centre, send, sql):
    for version, (patient, value) in enumerate([("ANNA-1", 6), ("BERT-2", 6), ("BERT-2", 5)], 1):
        send(patient, value, version)

    centre.erase("ANNA-1")

    query = (
        "SELECT value FROM waitlist_result_versions WHERE drawn_on = '2021-02-26' ORDER BY batch"
    )
    assert sql(query) == [(6,), (5,)]
    assert sql("SELECT * FROM waitlist_redacted") == []


@pytest.mark.parametrize(("erased", "kept"), [("DORA-4", "ERNA-5"), ("ERNA-5", "DORA-4")])
def test_after_a_merge_is_undone_each_patient_is_erased_without_the_other(empty, sql, erased, kept):
    own = {"DORA-4": ("D", 3.14159), "ERNA-5": ("E", 2.71828)}
    listings = [f"{listing},{patient},2021-01-04,60,F" for patient, (listing, _) in own.items()]
    labs = [f"{patient},2021-02-0{n},{own[patient][1]}" for n, patient in enumerate(own, 1)]
    empty.ingest(table("\n".join(["listing_id,patient_id,listed_on,age,sex", *listings])))
    empty.merge("DORA-4", "ERNA-5")
    empty.ingest(table("\n".join(["patient_id,date,inr", *labs])))
    empty.unmerge("DORA-4")
    head = empty.verify().head

    empty.erase(erased)

    traces = [erased.encode(), str(own[erased][1]).encode()]
    assert [trace for trace in traces if trace in _bytes_on_disk(sql)] == []
    empty.ingest(table(f"patient_id,date,sodium\n{kept},2021-03-01,130"))
    row = latest(empty, own[kept][0])
    assert (row["patient_id"], row["inr"], row["sodium"]) == (kept, own[kept][1], 130)
    assert empty.verify(head)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
@pytest.mark.parametrize("seed", range(4))
def test_after_any_muddle_erasure_takes_all_of_one_and_nothing_of_the_rest(empty, send, sql, seed):
    draw, patients, versions = random.Random(seed), ["DORA-4", "ERNA-5", "FIDA-6"], {}
    listings = (f"L{patient[-1]},{patient},2021-01-04,60,F" for patient in patients)
    empty.ingest(table("\n".join(["listing_id,patient_id,listed_on,age,sex", *listings])))
    for step in range(12):
        one, other = draw.sample(patients, 2)
        value, order = round(draw.uniform(1, 5), 6), f"ORDER-{draw.randrange(3)}"
        with suppress(waitlist.InvalidValue, waitlist.NotFound):
            match draw.choice(["send", "send", "file", "merge", "unmerge", "score"]):
                case "send":
                    number, value = versions.get(order, (0, value))
                    versions[order] = number + 1, value
                    send(one, value, number + 1, order)
                case "file":
                    empty.ingest(table(f"patient_id,date,inr\n{one},2021-02-{step + 10},{value}"))
                case "merge":
                    empty.merge(one, other)
                case "unmerge":
                    empty.unmerge(one)
                case "score":
                    empty.score(on=MARCH)
    for patient in draw.sample(patients * 2, 3):
        with suppress(waitlist.NotFound):
            empty.unmerge(patient)
    keys = ", ".join(map(str, empty.store.find_patient("DORA-4")))
    results = "SELECT value, listing_id FROM waitlist_current_results WHERE test <> 'sodium' AND"
    theirs = sql(f"{results} listing_key IN ({keys})")
    others = f"{results} listing_key NOT IN ({keys}) ORDER BY 1"
    kept, head = sql(others), empty.verify().head

    empty.erase("DORA-4")

    traces = [b"DORA-4", *(str(value).encode() for value, _ in theirs)]
    assert [trace for trace in traces if trace in _bytes_on_disk(sql)] == []
    assert all(empty.replay(run["run_id"]) for run in empty.runs())
    for listing_id in empty.listings()["listing_id"]:  # which derives its record again
        empty.update(listing_id, date=MARCH, sodium=130)
    assert sql(others) == kept
    assert empty.verify(head)


def test_the_held_rows_of_the_erased_go_and_no_others(centre):
    rows = [
        {"listing_id": "007", "form": "cells", "content": "a"},
        {"patient_id": "BERT-2", "form": "cells", "content": '{"ward": "007"}'},
        {"patient_id": "BERT-2", "form": "merges", "content": '{"into": "ANNA-1"}'},
        {"form": "question", "problem": "Is ANNA-1 the same person?"},
    ]
    with centre.store.facts() as facts:
        facts.hold(
            "centre",
            Table.of_records({"problem": "No unit."} | row for row in rows),
            np.empty(0, np.int64),
        )
    centre.erase("ANNA-1")
    assert centre.store.held()["id"].tolist() == [2]


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_postgresql_says_what_it_could_not_remove(centre, sql, database):
    role = f"app_{sql.engine.url.database}"
    sql(f"CREATE ROLE {role} LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}")
    with waitlist.connect(sql.engine.url.set(username=role)) as stranger:
        for attempt in (lambda: stranger.erase("CARL-3"), stranger.scrub):
            with pytest.raises(waitlist.StoreError, match="only their owner"):
                attempt()

    with sql.engine.connect() as other, waitlist.connect(database, lock_timeout=0.1) as hurried:
        other.execution_options(isolation_level="REPEATABLE READ").execute(sa.text("SELECT 1"))
        with pytest.raises(waitlist.StoreError, match=r"traces remain.*open transaction"):
            hurried.erase("ANNA-1")
    assert b"ANNA-1" in _bytes_on_disk(sql)

    centre.scrub()
    assert not any(name in _bytes_on_disk(sql) for name in (b"ANNA-1", b"CARL-3"))


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
@pytest.mark.parametrize("gathered_before", [False, True])
def test_postgresql_keeps_no_sample_in_its_statistics(centre, sql, gathered_before):
    if gathered_before:
        sql("ALTER TABLE waitlist_listings ALTER listing_id SET STATISTICS -1")
    centre.ingest(table("listing_id,listed_on\nDORA-4,2021-03-01"))
    sql("ANALYZE")
    for patient in ("ANNA-1", "CARL-3", centre.listings()["patient_id"][1] or "L2", "DORA-4"):
        centre.erase(patient)
    assert not any(name in _bytes_on_disk(sql) for name in (b"ANNA-1", b"DORA-4"))


def _as_doubles(value):
    return [np.array(value, order).tobytes() for order in ("<f8", ">f8")]


def _bytes_on_disk(sql):
    if sql.engine.name == "sqlite":
        path = Path(sql.engine.url.database)
        files = list(path.parent.glob(f"{path.name}*"))
        return subprocess.check_output(["cat", *files])  # closing it here would drop SQLite's locks
    sql("CHECKPOINT")
    query = (
        "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class "
        "WHERE relname ~ '^(waitlist|pg_statistic$|pg_toast_)' AND relkind <> 'v'"
    )
    return b"".join(content for (content,) in sql(query))
