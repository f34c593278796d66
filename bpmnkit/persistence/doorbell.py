"""Telling this process's executors and long polls that there may be new work. It is only a hint: they poll too."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from bpmnkit.persistence.link import Link

RECONNECT_SECONDS = 1.0


class Doorbell:
    def __init__(self, connect: Callable[[], Link] | None) -> None:
        """With `connect`, other processes' commits ring it too."""
        self.listeners: list[Callable[[], None]] = []
        self.hears_others = False
        self._connect = connect
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def ring(self) -> None:
        for listener in tuple(self.listeners):
            listener()

    @contextmanager
    def listening(self, listener: Callable[[], None]) -> Iterator[None]:
        """Call this, from any thread, whenever the bell rings."""
        with self._lock:
            self.listeners.append(listener)
            if self._connect and len(self.listeners) == 1:
                self._stopping = threading.Event()
                arguments = (self._connect, self._stopping)
                threading.Thread(target=self._listen, args=arguments, name="bpmnkit-listener", daemon=True).start()
        try:
            yield
        finally:
            with self._lock:
                self.listeners.remove(listener)
                if not self.listeners:
                    self._stopping.set()

    def _listen(self, connect: Callable[[], Link], stopping: threading.Event) -> None:
        while not stopping.is_set():
            with suppress(Exception), closing(connect()) as link:  # whatever fails, polling carries on
                for heard in link.notifications():
                    self.hears_others = True
                    if stopping.is_set():
                        break
                    if heard:
                        self.ring()
                else:
                    return  # this connection cannot listen
            self.hears_others = False
            stopping.wait(RECONNECT_SECONDS)
