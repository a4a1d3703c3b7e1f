"""How `0001-revised.db.gz` was made. It runs only under release 0.1.0: `python THIS.py`."""

import gzip
import json
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import waitlist

DRAWS = b"listing_id,date,inr,sodium\nL1,2021-01-10,1.1,135\nL1,2021-01-10,1.6,135"


def listed(listed_on="2021-01-04", weight=80):
    header = "listing_id,patient_id,listed_on,weight_kg,bilirubin"
    return f"{header}\nL1,P1,{listed_on},{weight},2.5".encode()


def observation(status):
    resource = {
        "resourceType": "Observation",
        "id": "A1",
        "meta": {"lastUpdated": "2021-01-21T10:00:00Z"},
        "status": status,
        "code": {"coding": [{"system": "http://loinc.org", "code": "2160-0"}]},
        "subject": {"reference": "Patient/P1"},
        "effectiveDateTime": "2021-01-20T08:00:00Z",
        "valueQuantity": {"value": 5.0, "unit": "mg/dL"},
    }
    bundle = {"resourceType": "Bundle", "type": "collection", "entry": [{"resource": resource}]}
    return json.dumps(bundle).encode()


def fill(centre, folder):
    files = {"listings.csv": listed(), "updates.csv": DRAWS}
    files |= {f"{status}.json": observation(status) for status in ("final", "entered-in-error")}
    for name, content in files.items():
        Path(folder, name).write_bytes(content)
        centre.ingest(Path(folder, name), extracted_on=date(2021, 2, 1))


if __name__ == "__main__":
    with TemporaryDirectory() as folder, waitlist.connect(Path(folder, "centre.db")) as centre:
        fill(centre, folder)
        centre.backup(backup := Path(folder, "backup.db"))
        packed = gzip.compress(backup.read_bytes())
    Path(__file__).with_name("0001-revised.db.gz").write_bytes(packed)
