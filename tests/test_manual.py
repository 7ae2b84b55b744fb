"""The manual's commands run as written, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])


def code_in(page, language):
    text = (ROOT / "docs" / page).read_text()
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL))


def test_the_tutorial_and_the_api_page_run(tmp_path):
    shell = f'brimstone() {{ "$PYTHON" -m brimstone "$@"; }}\n{code_in("tutorial.md", "sh")}'
    for command in (["bash", "-ec", shell], [sys.executable, "-c", code_in("python.md", "python")]):
        environment = os.environ | {"PYTHON": sys.executable}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
    made = ["results/previous/dmrs.tsv", "best.pdf", "case1.bed.gz", "bsmooth.tsv", "best.svg"]
    assert all((tmp_path / name).stat().st_size for name in made)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"
