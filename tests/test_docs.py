"""The manual's Python examples run: the blocks of a page in order, as one script, beside a copy of the samples."""

import re
import shutil
import subprocess
import sys

import pytest
from msgspec.structs import asdict

from bpmnkit import Limits
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    (tmp_path / "example.py").write_text("\n".join(examples(page)), encoding="utf-8")
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


def test_links_lead_somewhere():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    ]
    assert [(page.name, target) for page, target in links if not (page.parent / target).exists()] == []


def test_the_reference_names_every_public_call(memory):
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    services = {name: service for name, service in vars(memory).items() if not name.startswith("_")}
    sections = {"engine": (memory, reference)} | {
        name: (service, reference.partition(f"`engine.{name}`")[2].partition("\n\n")[0])
        for name, service in services.items()
    }
    assert [
        f"{name}.{verb}"
        for name, (owner, text) in sections.items()
        for verb in dir(type(owner))
        if not verb.startswith("_") and not re.search(rf"`@?{verb}\b", text)
    ] == []


def test_the_reference_has_the_limits_as_they_are():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    for name, value in asdict(Limits()).items():
        assert f"| `{name}` | {value:,.0f} |" in reference
