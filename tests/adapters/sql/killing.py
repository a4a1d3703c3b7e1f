"""Killing this process in place of a statement, on whichever database it is sent to."""

import os
import signal

import psycopg
import sqlalchemy as sa


def die_at(start):
    """Die at the first statement that begins so, once something has been written.

    This watches the drivers, as most statements pass SQLAlchemy by.
    """
    has_written = False

    def watch(statement):
        nonlocal has_written
        statement = str(statement).lstrip().replace("COPY", "INSERT INTO", 1)
        if has_written and statement.startswith(start):
            os.kill(os.getpid(), signal.SIGKILL)
        has_written |= statement.startswith(("INSERT", "CREATE"))

    def watched(method):
        def send(self, *arguments, **options):
            watch(arguments[0] if arguments else "COMMIT")
            return method(self, *arguments, **options)

        return send

    psycopg.Connection.commit = watched(psycopg.Connection.commit)
    for name in ("execute", "executemany", "copy"):
        setattr(psycopg.Cursor, name, watched(getattr(psycopg.Cursor, name)))

    @sa.event.listens_for(sa.Engine, "connect")
    def trace(driver, _):
        if not isinstance(driver, psycopg.Connection):
            driver.set_trace_callback(watch)
