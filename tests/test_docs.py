"""The manual's Python runs as it stands, and its links lead somewhere."""

import re
from pathlib import Path

import matplotlib
import pytest

import perrin

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.filterwarnings("error::perrin.PerrinWarning", "ignore:More than 20 figures")
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch, capsys):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page)), page.name, "exec"), {"__name__": "manual"})
    assert not re.search(r"\bnan\b|NOT CONVERGED", capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_page_names_everything_public():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in perrin.__all__ if f"`{name}" not in text] == []
