"""`waitlist serve`."""

import logging
import socket
from pathlib import Path
from typing import Any

import click

from waitlist.domain.errors import InvalidValue, MissingExtra
from waitlist_adapters.cli import options
from waitlist_adapters.cli.read_options import read_options

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    default=8000,
    show_default=True,
    help="0 takes any that is free.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--certificate", type=_FILE, help="Serve HTTPS with this PEM chain and private key.")
@options.db
@options.source
@read_options
def command(port: int, host: str, certificate: Path | None, db: str, **given: Any) -> None:
    """Take results and give forecasts over HTTP. /openapi.json describes the routes.

    WAITLIST_TOKENS names each caller and its secret. Options for reading apply to every body.

    \b
    Examples:
      WAITLIST_TOKENS="lab:$SECRET" waitlist serve --port 8000
    """
    import ssl

    from waitlist.bootstrap import asgi_app, connect

    try:
        import uvicorn
    except ImportError:
        raise MissingExtra("The service", "server") from None

    patience = click.get_current_context().find_root().params["lock_timeout"]
    with connect(db, lock_timeout=patience) as centre:
        app = asgi_app(centre, **given)
        centre.shelf.current()  # which refuses an absent or older database, and loads the model
        _ = centre.adapters.reader  # loaded now, or the first message would wait for it
        logging.basicConfig(format="%(asctime)s %(message)s")
        logging.getLogger("waitlist").setLevel(logging.INFO)
        # uvicorn's own log of requests would show the identifiers in their paths.
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, ws="none", ssl_certfile=certificate
        )
        try:
            config.load()
        except ssl.SSLError:
            raise InvalidValue(f"{certificate} must hold a PEM certificate and its key.") from None
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            address = f"[{host}]" if ":" in host else host
            scheme, port = "https" if certificate else "http", listener.getsockname()[1]
            click.echo(f"Serving on {scheme}://{address}:{port}", err=True)
            uvicorn.Server(config).run([listener])
