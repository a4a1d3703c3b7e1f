"""The files of the scheduled job: each night's forecasts, and the log of heads."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Self

import attrs
import filelock

from waitlist.domain.errors import InvalidValue, WaitlistError
from waitlist.domain.table import Table
from waitlist_adapters import polars_process
from waitlist_adapters.exports.tables import write_export

#: Seconds to wait for another job, so that one that hangs does not gather a queue.
PATIENCE = 3_600
#: A line of the log, which is as `waitlist audit verify` prints it.
_HEAD = re.compile(rb"Head: ([0-9a-f]{64})")


@attrs.frozen
class NightlyFolder:
    out: Path
    heads: Path

    @classmethod
    def apart_from(cls, inputs: Sequence[object], out: Path, heads: Path) -> Self:
        if any(
            isinstance(one, str | Path) and Path(one).resolve() == out.resolve() for one in inputs
        ):
            raise InvalidValue(f"Forecasts written to {out} would be imported; write elsewhere.")
        return cls(out, heads)

    @contextmanager
    def turn(self) -> Iterator[None]:
        self.out.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = filelock.FileLock(self.out / ".nightly.lock", mode=0o600)
        try:
            lock.acquire(timeout=PATIENCE)
        except filelock.Timeout:
            raise WaitlistError(f"Another job has been using {self.out} for an hour.") from None
        try:
            yield
        finally:
            lock.release()

    def last_head(self) -> str | None:
        content = self.heads.read_bytes() if self.heads.exists() else b""
        if found := _HEAD.findall(content):
            return found[-1].decode()
        if content:
            raise InvalidValue(f"{self.heads} holds no head; restore it, or move it away.")
        return None

    def keep_head(self, head: str) -> None:
        """Append a new head. Nothing else is written, so the file can be made append-only."""
        if head != self.last_head():
            self.heads.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            handle = os.open(self.heads, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            with os.fdopen(handle, "w") as file:
                print(f"Head: {head}", file=file, flush=True)
                os.fsync(handle)

    def write_forecasts(self, forecasts: Table, on: date) -> Path:
        path = self.out / f"forecasts-{on}.csv"
        polars_process.call(write_export, {path: forecasts}, "nightly")
        return path
