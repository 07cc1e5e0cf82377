import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", ["settings", "tables"])
def test_a_generated_page_is_up_to_date(name):
    page = runpy.run_path(str(ROOT / "docs" / f"{name}_page.py"))["page"]()
    assert (ROOT / "docs" / f"{name}.md").read_text() == f"{page.rstrip()}\n", f"Run `make {name}`"


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in slugs, f"{page.name} links to {target}#{anchor}"
