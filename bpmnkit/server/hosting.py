"""Running the application on uvicorn."""

import atexit
import gc
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from bpmnkit.server import waiting

GRACE_SECONDS = 30


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        config = uvicorn.Config(
            app,
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,  # workers pause between polls, and five seconds would close what they just reuse
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        super().__init__(config)

    def run_until(self, stopping: threading.Event, listener: socket.socket) -> None:
        """Serve until a signal comes, or the event is set."""

        def stop() -> None:
            stopping.wait()
            self.should_exit = True

        threading.Thread(target=stop, name="bpmnkit-stop", daemon=True).start()
        self.run([listener])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        waiting.release_all()
        await super().shutdown(sockets)


def spare_the_collector() -> None:
    """For a process that only serves. Requests in flight are many young objects, which soon go by themselves."""
    gc.freeze()
    atexit.register(gc.unfreeze)  # or the application's files would never be collected, and so not flushed
    gc.set_threshold(20_000)


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A socket that accepts connections already, and its URL. Port 0 is any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    name = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return listener, f"http://{name}:{listener.getsockname()[1]}"


@contextmanager
def running(app: ASGIApp) -> Iterator[str]:
    """Serve from a thread, on a free port of loopback, and give the URL."""
    listener, url = listen("127.0.0.1", 0)
    stopping = threading.Event()
    thread = threading.Thread(
        target=Server(app).run_until, args=(stopping, listener), name="bpmnkit-server", daemon=True
    )
    thread.start()
    try:
        yield url
    finally:
        stopping.set()
        thread.join()
        listener.close()
