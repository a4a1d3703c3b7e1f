"""The integrator's tutorial starts the service and calls it with curl."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import waitlist

PAGE = Path(__file__).parents[3] / "docs/tasks/integrator.md"


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_posted_result_is_in_the_forecast_that_is_read_back(trained_db, tmp_path):
    trained_db.rename(tmp_path / "host.db")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    blocks = re.findall(r"^```bash\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = subprocess.Popen(
        ["bash", "-ec", "".join(blocks).replace("8000", port)],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "no_proxy": "*"},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        shell.wait(120)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)

    health, posted, read = json.loads("[" + shell.communicate()[0].replace("}{", "},{") + "]")
    assert (health, read["inr"]) == ({"status": "ok"}, 2.6)
    assert posted["forecasts"] == [pytest.approx(read, abs=1e-12)]
    with waitlist.connect(tmp_path / "host.db") as centre:
        assert centre.audit(read["listing_id"])["made_by"][-1] == "lab"
