"""Three workers that are killed and frozen, on a database that restarts. Nothing may be lost, or done twice."""

import random
import signal
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import combinations
from pathlib import Path

from benchmarks.chaos_app import LEDGER, MODEL, STEPS
from benchmarks.figures import Figure, check
from benchmarks.workers import application_database, spawn, wait_until
from bpmnkit import Engine, StoreError
from tests import postgres

LEASE_SECONDS = 2
SEED = 7


def run(url: str, scale: float) -> Iterator[Figure]:
    with ExitStack() as stack:
        server = None if url.startswith("sqlite") else stack.enter_context(postgres.Server())  # one that may restart
        trial = stack.enter_context(Trial(server.url if server else url, server))
        calm = trial.play(int(1000 * scale), kills=0)
        yield Figure("with no faults: handlers that ran twice", calm, "calls", at_most=0)
        instances, kills = int(10_000 * scale), max(int(50 * scale), 5)
        repeated = trial.play(instances, kills)
        yield Figure(
            f"ended right after {kills} kills, {len(trial.freezes)} freezes, {trial.restarts} restarts",
            instances,
            "instances",
        )
        yield Figure("calls that were repeated, with their writes rolled back", repeated, "calls")
        yield Figure("calls whose lease ran out", sum(call[1] != "True" for call in trial.calls()), "calls")
        yield Figure("exclusive jobs that overlapped under live leases", trial.overlaps(), "pairs", at_most=0)


class Trial(ExitStack):
    def __init__(self, url: str, server: postgres.Server | None) -> None:
        super().__init__()
        self.url, self.server, self.random = url, server, random.Random(SEED)
        self.journal = Path(self.enter_context(tempfile.TemporaryDirectory())) / "journal"
        self.journal.touch()
        self.engine = self.enter_context(Engine(url))
        self.engine.deploy(MODEL)
        self.database = application_database(url)
        LEDGER.create(self.database)
        self.keys: list[str] = []
        self.freezes: list[tuple[int, float, float]] = []
        self.restarts = 0
        self.workers = [self.spawn() for _ in range(3)]
        self.callback(lambda: [(worker.kill(), worker.wait()) for worker in self.workers])

    def spawn(self):
        return spawn("benchmarks.chaos_app:build", self.url, "--lease", str(LEASE_SECONDS), JOURNAL=str(self.journal))

    def play(self, instances: int, kills: int) -> int:
        """Returns how many handler calls were repeats."""
        before, rounds = len(self.calls()) - len(self.keys) * len(STEPS), max(kills, 1)
        for number in range(rounds):
            for _ in range(instances // rounds + (number < instances % rounds)):
                self.start()
            if kills:
                self.strike(number)
        wait_until(
            lambda: (
                self.revive()
                or not (self.engine.instances.count(status="active") or self.engine.jobs.count())
                or self.engine.incidents.count()
            )
        )
        self.verify()
        return len(self.calls()) - len(self.keys) * len(STEPS) - before

    def start(self) -> None:
        self.keys.append(key := f"K{len(self.keys)}")
        persist(lambda: self.engine.start("main", business_key=key, idempotency_key=key))

    def strike(self, number: int) -> None:
        """Kill a worker that has been seen working, and now and then freeze another or restart the database."""
        time.sleep(self.random.uniform(0, 0.2))
        victim = self.working()
        victim.kill(), victim.wait()
        if number % 20 == 1:
            self.freeze(self.working())
        if number % 15 == 3 and self.server:
            self.server.stop(self.random.choice(["immediate", "fast"]))
            self.server.start()
            self.restarts += 1
        self.revive()

    def working(self):
        while True:
            self.revive()
            with self.journal.open("rb") as journal:
                journal.seek(max(self.journal.stat().st_size - 2000, 0))
                recent = journal.read().split()
            if busy := [worker for worker in self.workers if str(worker.pid).encode() in recent]:
                return self.random.choice(busy)
            self.start()
            time.sleep(0.1)

    def freeze(self, worker) -> None:
        began = time.monotonic()
        worker.send_signal(signal.SIGSTOP)
        time.sleep(2 * LEASE_SECONDS)
        worker.send_signal(signal.SIGCONT)
        self.freezes.append((worker.pid, began, time.monotonic()))

    def revive(self) -> None:
        self.workers = [worker if worker.poll() is None else self.spawn() for worker in self.workers]

    def calls(self) -> list[list[str]]:
        return [call.split() for call in self.journal.read_text().splitlines()]

    def verify(self) -> None:
        engine = self.engine
        check(
            not engine.history.list(type="failed", limit=1),
            f"a job spent an attempt: {engine.history.list(type='failed', limit=1)}",
        )
        instances = engine.instances.list(status="completed")
        check(sorted(one.business_key for one in instances) == sorted(self.keys), "an instance is missing or doubled")
        for one in instances:
            check(
                engine.instances.variables(one.id)
                == {"reply": one.business_key, "steps": len(STEPS), **dict.fromkeys(STEPS, True)},
                f"{one.id} ended wrong",
            )
        with self.database.connect() as connection:
            written = Counter(map(tuple, connection.execute(LEDGER.select())))
        check(written == Counter((key, step) for key in self.keys for step in STEPS), "a write is missing or doubled")

    def overlaps(self) -> int:
        """Among calls whose lease was live from start to end.

        A frozen worker loses its leases, and may wake to find another's. If it holds SQLite's write lock, nobody can
        renew, so the others lose theirs too.
        """
        spans = defaultdict(list)
        for key, leased, pid, began, ended in self.calls():
            if leased == "True" and not any(
                int(pid) == frozen and since < float(began) < until + 0.1 for frozen, since, until in self.freezes
            ):
                spans[key].append((float(began), float(ended)))
        return sum(a[0] < b[1] and b[0] < a[1] for each in spans.values() for a, b in combinations(each, 2))


def persist(action: Callable[[], object]) -> None:
    def succeeded() -> bool:
        with suppress(StoreError):
            action()
            return True
        return False

    wait_until(succeeded)
