"""Imported once by the process from which the fault tests fork, so that each fork starts warm."""

import alembic.command  # noqa: F401
import psycopg  # noqa: F401

import waitlist.application.training.train
import waitlist.centre
import waitlist.research.simulation  # noqa: F401
import waitlist_adapters.models
import waitlist_adapters.readers
import waitlist_adapters.sql.store  # noqa: F401
