"""`bpmnkit serve`: the HTTP API, the console and an executor in one process."""

from contextlib import nullcontext
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bpmnkit.cli.common import Db, plain
from bpmnkit.cli.session import Session, StoreApp
from bpmnkit.cli.worker import prepare_process
from bpmnkit.errors import InvalidInput

if TYPE_CHECKING:
    from bpmnkit import Engine

DEFAULT_DB = "sqlite:///bpmnkit.db"
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


def command(
    models: Annotated[list[Path] | None, typer.Argument(help="Files or folders to deploy first.")] = None,
    db: Db = None,
    app: StoreApp = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 is any free one.")] = 8080,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A host name to answer to, as behind a proxy. Repeatable.")
    ] = None,
    concurrency: Annotated[
        int | None, typer.Option(min=0, help="Jobs at once, 8 as a rule; 0 leaves them to workers.")
    ] = None,
    new_key: Annotated[bool, typer.Option("--new-key", help="Make another API key, as the first start does.")] = False,
) -> None:
    """Serve the HTTP API and the console, and run jobs, until SIGTERM or Ctrl-C."""
    try:
        from bpmnkit.server import create_app, hosting
    except ModuleNotFoundError as error:
        raise InvalidInput(str(error)) from error

    listener, url = hosting.listen(host, port)
    local = ip_address(listener.getsockname()[0]).is_loopback
    names = [*_LOOPBACK_NAMES, host, *(allow_host or ())] if local or allow_host else None
    session = Session(db=db if db or app else DEFAULT_DB, app=app)
    session.may_create = True
    with listener, session.engine as engine:
        for warning in engine.deploy(*models).warnings if models else ():
            print(f"warning: {plain(warning)}")
        server = hosting.Server(create_app(engine, allowed_hosts=names))
        stopping = prepare_process()  # uvicorn takes the signals over, and passes them on once it has drained
        hosting.spare_the_collector()
        _welcome(engine, url, new_key, local)
        concurrency = _usual_concurrency(engine, app) if concurrency is None else concurrency
        with engine.executor(concurrency=concurrency) if concurrency else nullcontext():
            server.run_until(stopping, listener)


def _usual_concurrency(engine: "Engine", app: str | None) -> int:
    """Without the application's handlers, an executor would only spend its jobs' attempts."""
    if app or not engine.has_application:
        return 8
    print("An application runs this store's jobs, so none run here; name it with --app to run them.", flush=True)
    return 0


def _welcome(engine: "Engine", url: str, new_key: bool, local: bool) -> None:
    from bpmnkit.server.auth import sign_in_link

    lines = [f"Serving on {url}"]
    if new_key or not engine.credentials.list_keys():
        secret = engine.credentials.create_key("operator").secret
        lines += [f"API key (shown only now): {secret}", f"Sign in: {sign_in_link(engine, url, secret)}"]
    else:
        lines.append("Sign in with your API key. If it is lost, start with --new-key.")
    if not local:
        lines.append("warning: keys and tokens cross the network unencrypted unless a proxy adds TLS")
    print("\n".join(lines), flush=True)
