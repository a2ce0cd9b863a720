"""The examples in the README and the docs run, and the docs keep up with the package."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import artemis_flow
from artemis_flow import packets, properties, strategies, testing

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = [artemis_flow, packets, properties, strategies, testing]


def examples(page):
    return "\n\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), flags=re.M | re.S))


def public_objects():
    return {name: getattr(module, name) for module in MODULES for name in module.__all__}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, pytester, monkeypatch):
    source = examples(page)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.delenv("ARTEMIS_URL", raising=False)
    (pytester.path / "tests").symlink_to(ROOT / "tests")
    path = pytester.makepyfile(test_page=source + "\n\ndef test_the_module_ran(): ...\n")
    result = pytester.runpytest_subprocess(path, "--strict-markers")
    result.assert_outcomes(passed=1 + len(re.findall(r"^def test_", source, flags=re.M)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_api_reference_names_everything_public():
    reference = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in public_objects() if not re.search(rf"`(\w+\.)?{name}\b", reference)] == []


def test_everything_public_has_help():
    objects = public_objects()
    for name, cls in list(objects.items()):
        if isinstance(cls, type):
            members = vars(cls).items()
            objects |= {f"{name}.{key}": value for key, value in members if callable(value) and not key.startswith("_")}
    assert [name for name, value in objects.items() if not value.__doc__] == []


def test_the_quickstart_runs_out_says_why_and_revives():
    output = subprocess.check_output([sys.executable, ROOT / "examples" / "quickstart.py"], text=True)
    assert re.search(r"(?s)bought 2 of 3.*no credit.*151 more.*revived it: 1 more.*delivery message #3", output)
