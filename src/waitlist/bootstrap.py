"""Wiring: the only module of the library that names adapters. Each loads when first used."""

import getpass
import os
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from waitlist import __version__
from waitlist.domain.errors import MissingExtra
from waitlist.domain.ledger import Stamp
from waitlist.domain.ports.progress import Progress, silent
from waitlist_adapters import polars_process

if TYPE_CHECKING:
    from fastapi import FastAPI
    from numpy.typing import ArrayLike

    from waitlist.application.training.fit import Forecaster
    from waitlist.centre import Centre
    from waitlist.domain.ports.exports import Exports, FhirExport, NightlyFiles, ScoreFiles
    from waitlist.domain.ports.models import Backends, Formula
    from waitlist.domain.ports.pages import Pages
    from waitlist.domain.ports.reader import Reader
    from waitlist.domain.review.rules import ReviewRules
    from waitlist.domain.scores import Score
    from waitlist_adapters.models.backend import Backend
    from waitlist_adapters.sql.database import Location


class DefaultAdapters:
    @cached_property
    def backends(self) -> "Backends":
        from waitlist_adapters.models import ModelBackends

        return ModelBackends()

    @cached_property
    def reader(self) -> "Reader":
        from waitlist_adapters.readers import FileReader

        return cast("Reader", polars_process.ThroughCall(FileReader()))

    @cached_property
    def pages(self) -> "Pages":
        from waitlist_adapters.reporting import HtmlPages

        return HtmlPages()

    @cached_property
    def exports(self) -> "Exports":
        from waitlist_adapters.exports import tables

        return cast("Exports", polars_process.ThroughCall(tables))

    @cached_property
    def fhir(self) -> "FhirExport":
        from waitlist_adapters.exports import fhir

        return fhir

    @cached_property
    def score_files(self) -> "ScoreFiles":
        from waitlist_adapters.exports import score_files

        return score_files

    def today(self) -> date:
        return date.today()

    def now(self) -> datetime:
        return datetime.now()

    def nightly_files(self, inputs: Sequence[object], out: Path, heads: Path) -> "NightlyFiles":
        from waitlist_adapters.exports.nightly import NightlyFolder

        return NightlyFolder.apart_from(inputs, out, heads)


def connect(
    database: "Location | None" = None,
    *,
    user: str | None = None,
    lock_timeout: float = 60,
    progress: Progress = silent,
) -> "Centre":
    """Open the waiting list in a SQLite file, at a URL, or through a host's own SQLAlchemy.

    With an `Engine`, each call is a transaction of its own. With a `Connection` or a `Session`,
    writes join its transaction and never end it, and a refusal undoes only its own part.

    The default is `WAITLIST_DB`, else `waitlist.db`. A new database is created on the first write.
    `user` is recorded as the author of every entry; the default is `WAITLIST_USER`, else the login
    name. A write waits `lock_timeout` seconds for another to finish.
    """
    from waitlist.application.workspace import Workspace
    from waitlist.centre import Centre
    from waitlist_adapters.sql.database import Database
    from waitlist_adapters.sql.schema import Schema
    from waitlist_adapters.sql.store import SqlStore

    author = user or os.environ.get("WAITLIST_USER") or _login_name()
    if database is None:
        database = os.environ.get("WAITLIST_DB") or "waitlist.db"
    schema = Schema(Database.at(database, lock_timeout))
    store = SqlStore(schema, stamp=lambda: Stamp(author, datetime.now(UTC), __version__))
    return Centre(Workspace(store, DefaultAdapters(), progress))


def asgi_app(
    centre: "Centre",
    tokens: str | Mapping[str, str] | None = None,
    *,
    readers: str | Mapping[str, str] | None = None,
    user_header: str | None = None,
    by_link: bool = False,
    rules: "ReviewRules | None" = None,
    **options: Any,
) -> "FastAPI":
    """The service and the pages of `waitlist serve`, for a host to run or to mount.

    `tokens` are secrets by name, and `readers` the same for those who may not write. The defaults
    are `WAITLIST_TOKENS` and `WAITLIST_READERS`. `user_header` is where a sign-on proxy names the
    person. With `by_link`, /sign-in?key=SECRET signs in. `rules` are those of the worklists.
    `options` are those of `ingest`, and apply to every body that is posted and every upload.
    """
    try:
        import python_multipart  # noqa: F401  (without it, forms would fail only when sent)

        from waitlist_adapters.http.app import create_app
    except ModuleNotFoundError:
        raise MissingExtra("The service", "server") from None
    from waitlist.centre import USUAL_RULES
    from waitlist_adapters.http.access import Access
    from waitlist_adapters.http.tokens import Tokens

    known = Tokens.of(
        os.environ.get("WAITLIST_TOKENS", "") if tokens is None else tokens,
        os.environ.get("WAITLIST_READERS", "") if readers is None else readers,
    )
    return create_app(centre, Access(known, user_header, by_link), rules or USUAL_RULES, options)


def fit(
    X: Any, days: "ArrayLike", cause: "ArrayLike", model: str | None = None, **options: Any
) -> "Forecaster":
    """Train on an array or a data frame, with no database.

    `cause` is 0 for censored, 1 for death, 2 for transplant and 3 for other. `model` is "deephit",
    "rsf" or "cox"; leave it out for the default. `options` are `seed`, `patient` (to split by),
    `weight`, `horizon`, `search`, and the model's own settings.
    """
    from waitlist.application.training.fit import fit

    return fit(DefaultAdapters().backends, X, days, cause, model=model, **options)


def load_model(path: Path | str) -> "Forecaster":
    """Read a file from `Forecaster.save` or from `waitlist models export`."""
    from waitlist.application.training.fit import load_model

    return load_model(DefaultAdapters().backends, path)


def register_model(name: str, model: "Backend | Formula") -> None:
    """Offer your own model or formula under `name`, to train and to serve in this process."""
    from waitlist_adapters.models import register

    register(name, model)


def load_scores(*names_or_paths: str | Path) -> "dict[str, Score]":
    """Each built-in name or score file as a `Score`, by name. A file's name is its stem."""
    return DefaultAdapters().score_files.load_scores(*names_or_paths)


def alembic_include_name(name: str | None, type_: str, parent_names: object) -> bool:
    """A host's `env.py` passes this as `include_name`, so that autogenerate spares our tables."""
    from waitlist_adapters.sql.tables import VERSION_TABLE, metadata

    return type_ != "table" or name not in (VERSION_TABLE, *metadata.tables)


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number that has no name
        return "unknown"
