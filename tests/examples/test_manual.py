"""Keeps the Markdown files true to the repository: their links, and the code that they quote."""

import re
import subprocess
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LISTING = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.md"]
PAGES = subprocess.check_output(LISTING, cwd=ROOT, text=True).splitlines()

CODE_BLOCK = r"^```\w*\n(.*?)^```$"
# A page quotes an example by putting "From [`examples/NAME`](LINK):" before a code block.
QUOTATION = re.compile(rf"^From \[`(examples/[\w.]+)`\]\(\S+\):\n\n{CODE_BLOCK}", re.M | re.S)


def prose(page):
    return re.sub(CODE_BLOCK, "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """The ids that GitHub gives to its headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link, as the file that it names and any anchor."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if not re.match(r"\w+:", link):
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("name", PAGES)
def test_every_link_and_anchor_resolves(name):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(ROOT.resolve() / name)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_index_lists_every_page():
    docs = ROOT.resolve() / "docs"
    listed = {target for target, _ in links(docs / "README.md")}
    assert set(docs.rglob("*.md")) - listed == {docs / "README.md"}


def test_quoted_examples_are_current():
    quoted = set()
    for name in PAGES:
        text = (ROOT / name).read_text()
        quotations = QUOTATION.findall(text)
        assert len(quotations) == text.count("From [`examples/"), name
        for example, code in quotations:
            source = (ROOT / example).read_text()
            # Lines from inside a function are quoted without their indentation.
            forms = (textwrap.indent(code, " " * depth) for depth in (0, 2, 4))
            assert any(form in source for form in forms), f"{name} differs from {example}"
            quoted.add(example)
    assert quoted
