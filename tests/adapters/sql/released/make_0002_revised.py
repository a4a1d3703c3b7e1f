"""How `0002-revised.db.gz` was made. It runs only under release 0.2.0: `python THIS.py`.

Each source has invented patients whose facts were revised before the upgrade. The tests make their
later deliveries with the same functions.
"""

import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

import waitlist


def csv(*lines):
    return "\n".join(lines).encode()


def listed(blood_type="O"):
    header = "listing_id,patient_id,listed_on,blood_type"
    return csv(header, f"L1,P1,2021-01-04,{blood_type}", "L2,P2,2021-01-04,O")


def holds(end, op="I"):
    rows = f"P1,2021-01-10,{end},I", f"P2,2021-01-25,,{op}"
    return csv("patient_id,Hold Start,Hold End,op", *rows)


def labs(creatinine):
    return csv("patient_id,date,creatinine", f"P1,2021-01-10,{creatinine}")


def with_labs(listed_on, first, second):
    return csv(
        "listing_id,listed_on,creatinine", f"L1,{listed_on},{first}", f"L2,2021-01-04,{second}"
    )


def message(value, status, sent_at, zone):
    """The time of the draw has a zone, and that of the message has none."""
    return csv(
        f"MSH|^~\\&|LAB|GENERAL|||20210120{sent_at}||ORU^R01|{sent_at}|P|2.5",
        "PID|1||P1^^^GENERAL^MR",
        f"OBR|1||A1|CHEM|||202101200800{zone}",
        f"OBX|1|NM|2160-0^Creatinine^LN||{value}|mg/dL|||||{status}",
    )


RESULTS = csv(
    "result_id,patient_id,date,test,value,unit",
    "R1,P1,2021-01-20 08:00,creatinine,6.5,mg/dL",
    "R2,P2,2021-01-20 08:00,creatinine,7.5,mg/dL",
)

DUMP = csv("patient_id,date,creatinine", "P1,2021-01-10,1.1", "P1,2021-01-25,1.3")


def fill(centre):
    def ingest(source, day, *files):
        centre.ingest(*files, source=source, extracted_on=f"2021-02-{day:02}")

    for day, end in enumerate(["2021-01-15", "2021-01-16", "2021-01-25"], start=1):
        ingest("holds", day, listed(), holds(end))

    ingest("corrected", 1, listed("A"), labs(5.0))
    ingest("corrected", 8, listed("B"), labs(1.5))

    ingest("merged", 1, listed(), RESULTS)
    centre.merge("P1", "P2", source="merged")
    centre.update("L2", source="merged", date="2021-01-25", referral="no donor")

    ingest("undated", 1, with_labs("2021-01-04", 1.1, 1.0))
    ingest("undated", 8, with_labs("2021-01-04", 1.1, 3.1))

    ingest("latest", 1, with_labs("2021-01-04", 1.1, 1.0))
    ingest("latest", 8, with_labs("2021-01-04", 1.4, 3.1))

    ingest("dump", 1, listed(), DUMP)
    centre.ingest(message(5.0, "F", "0900", ""), source="dump")

    for zone in ("-0500", "+0100"):
        ingest(zone, 1, listed())
        for version in [(5.0, "F", "0900"), (5.0, "D", "1000"), (1.2, "F", "1100")]:
            centre.ingest(message(*version, zone), source=zone)


if __name__ == "__main__":
    with TemporaryDirectory() as folder, waitlist.connect(Path(folder, "centre.db")) as centre:
        fill(centre)
        centre.backup(backup := Path(folder, "backup.db"))
        packed = gzip.compress(backup.read_bytes())
    Path(__file__).with_name("0002-revised.db.gz").write_bytes(packed)
