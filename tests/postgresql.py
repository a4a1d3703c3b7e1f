"""A throwaway PostgreSQL cluster that listens only on a socket in its own folder."""

import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa

import waitlist


def programs():
    """The folder of `initdb`, or None. Debian keeps it off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).parent


class Cluster:
    def __init__(self, folder):
        self._folder, self._numbers = folder, itertools.count()

    def url(self, name):
        return f"postgresql://tester@/{name}?host={self._folder}"

    def execute(self, statement):
        engine = sa.create_engine(
            self.url("postgres"), isolation_level="AUTOCOMMIT", poolclass=sa.NullPool
        )
        with engine.connect() as connection:
            connection.exec_driver_sql(statement)

    def new_database(self, *, with_tables=False):
        """An empty database. Copying one `with_tables` is quicker than running the migrations."""
        name = f"centre_{next(self._numbers)}"
        template = self._with_tables if with_tables else "DEFAULT"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    @cached_property
    def _with_tables(self):
        self.execute("CREATE DATABASE with_tables")
        with waitlist.connect(self.url("with_tables")) as centre:
            centre.upgrade()
        return "with_tables"


@contextmanager
def cluster(durable=False):
    """A running cluster. Unless `durable`, it does not wait for the disk."""
    owner = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    memory = Path("/dev/shm")  # hundreds of databases take minutes to delete from a disk
    roomy = not durable and memory.is_dir() and shutil.disk_usage(memory).free > 8e9
    with tempfile.TemporaryDirectory(dir=memory if roomy else None) as folder:
        if owner:
            shutil.chown(folder, owner)

        def run(program, *arguments):
            command = [programs() / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=owner, cwd=folder, check=True, capture_output=True)

        run(
            "initdb",
            "--username=tester",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        )
        options = f"-k {folder} -c listen_addresses= -c fsync={'on' if durable else 'off'}"
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "-o", options)
        try:
            yield Cluster(folder)
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
