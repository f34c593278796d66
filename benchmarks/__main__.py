"""Run benchmarks on SQLite and on PostgreSQL, check their results, and print each figure beside its target."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import partial
from importlib import import_module
from pathlib import Path

from benchmarks import chart, headline
from benchmarks.figures import Figure
from tests import postgres

# Each module has `run(url, scale)`, which gets an empty database and gives figures.
SUITES = ("scaling", "executor", "task_queue", "http", "console", "features", "mixed", "chaos", "soak")


@contextmanager
def empty_database(server: str | None) -> Iterator[str]:
    with postgres.empty_database(server) if server else tempfile.TemporaryDirectory(prefix="bench-") as place:
        yield place if server else f"sqlite:///{place}/bench.db"


def figures(suite: str, server: str | None, scale: float) -> Iterator[Figure]:
    if suite == "headline":
        yield from headline.run(partial(empty_database, server), server, scale)
    else:
        with empty_database(server) as url:
            yield from import_module(f"benchmarks.{suite}").run(url, scale)


def show(figure: Figure) -> str:
    value = f"{figure.value:,.0f}" if figure.value >= 100 else f"{figure.value:.3g}"
    bounds = [
        f"{word} {bound:g}"
        for word, bound in (("at least", figure.at_least), ("at most", figure.at_most))
        if bound is not None
    ]
    verdict = f"{', '.join(bounds)}: {'ok' if figure.holds else 'MISSED'}" if bounds else ""
    return f"  {figure.name:<66}{value:>10} {figure.unit:<12}{verdict}".rstrip()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", default=["headline"], help=f"headline (the default), {', '.join(SUITES)}")
    parser.add_argument("--database", choices=("sqlite", "postgresql"), help="only this one")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor for all sizes")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the headline rates as SVG")
    options = parser.parse_args()
    if unknown := set(options.suites) - {"headline", *SUITES}:
        parser.error(f"there is no suite {unknown.pop()!r}")
    results = []
    for database in [options.database] if options.database else ["sqlite", "postgresql"]:
        with ExitStack() as stack:
            server = None
            if database == "postgresql":
                server = os.environ.get("BPMNKIT_TEST_SERVER") or stack.enter_context(postgres.Server()).url
            for suite in options.suites:
                print(f"{suite} on {database}", file=sys.stderr if options.json else None, flush=True)
                for figure in figures(suite, server, options.scale):
                    results.append({"suite": suite, "database": database, **asdict(figure), "holds": figure.holds})
                    if not options.json:
                        print(show(figure), flush=True)
    if options.chart:
        options.chart.write_text(chart.draw(results))
    if options.json:
        print(json.dumps(results, indent=1))
    return 0 if all(result["holds"] for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
