"""The headline rates as an SVG bar chart."""

from collections.abc import Iterator

SIDES = {"bpmnkit": "#1f6feb", "SpiffWorkflow": "#8c959f", "DBOS": "#d0b26b"}
DATABASES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
WORKLOADS = ("bulk", "jobs", "human", "straight")
LABELS, BARS, COLUMN, ROW, GROUP, TOP = 100, 260, 380, 16, 72, 62


def draw(results: list[dict]) -> str:
    rates = {(result["database"], result["name"]): result for result in results if result["suite"] == "headline"}
    width, height = 2 * COLUMN + 20, TOP + GROUP * len(WORKLOADS)
    parts = [f'<rect width="{width}" height="{height}" fill="#fff"/>', *legend()]
    for column, (database, title) in enumerate(DATABASES.items()):
        left = 10 + column * COLUMN
        parts.append(f'<text x="{left + LABELS}" y="{TOP - 10}" font-weight="bold">{title}</text>')
        for row, workload in enumerate(WORKLOADS):
            found = {side: rates[key] for side in SIDES if (key := (database, f"{workload}: {side}")) in rates}
            parts += bars(workload, found, left, TOP + row * GROUP) if found else ()
    size = f'width="{width}" height="{height}" font-family="sans-serif" font-size="12" fill="#24292f"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


def legend() -> Iterator[str]:
    for number, (side, colour) in enumerate(SIDES.items()):
        x = 10 + LABELS + 130 * number
        yield f'<rect x="{x}" y="12" width="12" height="12" fill="{colour}"/><text x="{x + 17}" y="22">{side}</text>'


def bars(workload: str, found: dict[str, dict], x: int, y: int) -> Iterator[str]:
    """Each group is scaled to its own longest bar."""
    longest = max(result["value"] for result in found.values())
    yield f'<text x="{x}" y="{y + 12}" font-weight="bold">{workload}</text>'
    yield f'<text x="{x}" y="{y + 12 + ROW}">{found["bpmnkit"]["unit"]}</text>'
    for number, (side, result) in enumerate(found.items()):
        top, length = y + number * ROW, round((BARS - 40) * result["value"] / longest)
        yield f'<rect x="{x + LABELS}" y="{top + 1}" width="{length}" height="{ROW - 3}" fill="{SIDES[side]}"/>'
        yield f'<text x="{x + LABELS + length + 5}" y="{top + 12}">{result["value"]:,.0f}</text>'
