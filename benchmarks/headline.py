"""bpmnkit beside its peers. Each run is a process of its own on an empty database, and the sides take turns."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks.figures import Figure

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT.parent / "shared" / "peers"
ROUNDS = 3

# Our instances, the peers' workload and instances, the unit, and the least ratio to the baseline by database.
PLAN = {
    "bulk": (10_000, "jobs", 1000, "jobs/s", {"sqlite": 7, "postgresql": 7.5}),
    "jobs": (4000, "jobs", 1000, "jobs/s", {"sqlite": 4, "postgresql": 4}),
    "live": (4000, "jobs", 1000, "jobs/s", {"sqlite": None, "postgresql": None}),
    "human": (2000, "human", 2000, "instances/s", {"sqlite": 0.9, "postgresql": 0.8}),
    "straight": (30_000, "straight", 4000, "instances/s", {"sqlite": 10}),
}


def measure(*arguments: object) -> tuple[float, float]:
    """The rate that a process reports, and its peak memory in MB."""
    with subprocess.Popen([sys.executable, "-B", *map(str, arguments)], cwd=ROOT, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(map(str, arguments[:3]))} failed")
    return json.loads(output.splitlines()[-1])["per_second"], usage.ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def run(database: Callable[[], AbstractContextManager[str]], server: str | None, scale: float) -> Iterator[Figure]:
    """`server` is PostgreSQL's URL, where the peers make their own databases; None for SQLite."""
    if not PEERS.is_dir():
        raise SystemExit(f"the peers' scripts are not in {PEERS}")
    kind, dbos = "postgresql" if server else "sqlite", {}

    def peer(name: str, workload: str, count: int) -> tuple[float, float]:
        return measure(PEERS / f"bench_{name}.py", workload, max(int(count * scale), 1), *([server] if server else []))

    for workload, (count, theirs, their_count, unit, targets) in PLAN.items():
        if kind not in targets:
            continue
        ours, baseline = [], []
        for _ in range(ROUNDS):
            baseline.append(peer("spiff", theirs, their_count))
            with database() as url:
                ours.append(measure("-m", "benchmarks.workloads", workload, max(int(count * scale), 1), url))
        sides = {"bpmnkit": ours, "SpiffWorkflow": baseline}
        if workload != "straight":  # DBOS cannot run without a store
            sides["DBOS"] = dbos[theirs] = dbos.get(theirs) or [peer("dbos", theirs, 200)]
        rates = {side: statistics.median(rate for rate, _ in runs) for side, runs in sides.items()}
        for side, runs in sides.items():
            yield Figure(f"{workload}: {side}", rates[side], unit)
            yield Figure(f"{workload}: {side}, peak memory", max(memory for _, memory in runs), "MB")
        yield Figure(
            f"{workload}: ratio to SpiffWorkflow", rates["bpmnkit"] / rates["SpiffWorkflow"], "x", targets[kind]
        )
        if "DBOS" in rates:
            yield Figure(f"{workload}: ratio to DBOS", rates["bpmnkit"] / rates["DBOS"], "x")
