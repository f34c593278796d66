"""How files of scenarios are named."""

from pathlib import Path

_ENDINGS = tuple(f".{word}.{suffix}" for word in ("scenarios", "scenario") for suffix in ("yaml", "yml", "json"))


def is_scenario_file(path: Path) -> bool:
    return f".{path.name.lower()}".endswith(_ENDINGS) and not path.name.startswith(".")
