"""A real server on 127.0.0.1, and a client of it."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from typing import Any, NamedTuple
from urllib.parse import urlencode

import fastapi
import uvicorn

import waitlist

SECRETS = {"lab": "Zq3vN8xK1mT7bR5wY2cH9dLf", "ward": "pE6sU0gJ4aX8nV2kC7tB1yMw"}
TOKENS = ",".join(f"{name}:{secret}" for name, secret in SECRETS.items())
CSV, FHIR, HL7 = "text/csv", "application/fhir+json", "x-application/hl7-v2+er7"
FORM = "application/x-www-form-urlencoded"


class Reply(NamedTuple):
    status: int
    #: The text of a reply that is not JSON.
    json: Any


class Client:
    def __init__(self, port, prefix=""):
        self.port, self._prefix = port, prefix
        self.address = f"http://127.0.0.1:{port}{prefix}"
        #: Those of the latest reply.
        self.headers = {}

    def ask(self, method, path, body=None, by="lab", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if by:
            headers["Authorization"] = f"Bearer {SECRETS.get(by, by)}"
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, self._prefix + path, body, headers)
            reply = connection.getresponse()
            self.headers = reply.headers
            is_json = reply.getheader("Content-Type") == "application/json"
            return Reply(reply.status, (json.loads if is_json else bytes.decode)(reply.read()))

    def get(self, path, by="lab"):
        return self.ask("GET", path, by=by)

    def post(self, body, kind=CSV, by="lab", **headers):
        body = body.encode() if isinstance(body, str) else body
        return self.ask("POST", "/results", body, by, Content_Type=kind, **headers)


class Server(Client):
    """`prelude` is Python that the server's process runs first."""

    def __init__(self, database, log, prelude="", tokens=TOKENS):
        program = f"{prelude}\nfrom waitlist_adapters.cli import run\nrun()"
        command = [sys.executable, "-c", program, "serve", "--port", "0", "--db", str(database)]
        self.log = log
        with log.open("w") as output:
            environment = os.environ | ({"WAITLIST_TOKENS": tokens} if tokens else {})
            self.process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        while not (found := re.search(r"http://127.0.0.1:(\d+)\S*\n", log.read_text())):
            assert self.process.poll() is None, log.read_text()
            time.sleep(0.02)
        super().__init__(int(found[1]))

    def close(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def mounted(centre, **options):
    """The service within a host's own application, in this process."""
    host = fastapi.FastAPI()
    host.mount("/liver", waitlist.asgi_app(centre, SECRETS, **options))
    server = uvicorn.Server(uvicorn.Config(host, log_config=None, access_log=False, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield Client(listener.getsockname()[1], "/liver")
        finally:
            server.should_exit = True
            thread.join()


def token_in(page):
    return re.search(r'name="token" value="(.*?)"', page)[1]


def send(site, path, fields, by="ward", token=None, **headers):
    token = token or token_in(site.ask("GET", "/meetings", by=by, **headers).json)
    body = urlencode({"token": token, **fields})
    return site.ask("POST", path, body, by, Content_Type=FORM, **headers)


def observation(patient_id, creatinine, moment):
    return json.dumps(
        {
            "resourceType": "Observation",
            "id": f"{patient_id}-{moment:%Y%m%d%H%M%S}",
            "status": "final",
            "code": {"coding": [{"system": "http://loinc.org", "code": "2160-0"}]},
            "subject": {"reference": f"Patient/{patient_id}"},
            "effectiveDateTime": f"{moment:%Y-%m-%dT%H:%M:%S}Z",
            "valueQuantity": {"value": creatinine, "unit": "mg/dL"},
        }
    )


def oru(patient_id, creatinine, moment):
    at = f"{moment:%Y%m%d%H%M%S}"
    return (
        f"MSH|^~\\&|LAB|GENERAL|WAITLIST|GENERAL|{at}||ORU^R01|{at}|P|2.5.1\r"
        f"PID|1||{patient_id}^^^GENERAL^MR\r"
        f"OBR|1||{patient_id}-{at}|2160-0^Creatinine^LN|||{at}\r"
        f"OBX|1|NM|2160-0^Creatinine^LN||{creatinine}|mg/dL|||||F\r"
    )


def row(patient_id, creatinine, moment):
    return f"patient_id,date,creatinine\n{patient_id},{moment:%Y-%m-%d %H:%M:%S},{creatinine}\n"


#: A creatinine result in each format.
MESSAGES = {CSV: row, FHIR: observation, HL7: oru}
