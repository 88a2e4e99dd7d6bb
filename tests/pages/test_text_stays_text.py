import csv
import html
import io
import re
from xml.etree import ElementTree

import markdown
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from perfdocs.pages import markdown as ours
from support.sandbox import H100

HOSTILE = "=1+1 a|b <script>alert(1)</script> {{ 7*7 }} $x$ [go](javascript:alert(1)) `c` \\ &amp; *_"
ENGINES = {
    "MkDocs": lambda text: markdown.markdown(
        text, extensions=["tables", "fenced_code", "attr_list", "footnotes"]
    ),
    "CommonMark": MarkdownIt("commonmark").enable(["table", "strikethrough"]).render,
}
WORDS = st.lists(
    st.sampled_from([*"|<>&$`*_[](){}\\~#!-+=:.\"'a1/^", "1.", "n/a", "[1,2]", "<b>"]), min_size=1, max_size=6
)


@pytest.mark.parametrize("engine", ENGINES)
@given(text=st.lists(WORDS.map("".join), min_size=1, max_size=3).map(" ".join))
@example(text=HOSTILE)
@example(text="25.10 1234e56")
def test_any_text_is_shown_as_written(engine, text):
    escaped = ours.escape(text)
    source = f"{ours.table(['A', 'B'], [[text, 'end']], [False, False])}\n\n## {escaped}\n\n1. {escaped}\n"
    page = ENGINES[engine](source)
    for tag in ("td", "h2", "li"):
        inner = re.search(rf"<{tag}[^>]*>(.*?)</{tag}>", page, re.S)[1]
        assert ("<" in inner, html.unescape(inner)) == (False, text)


def test_a_newline_stays_in_its_cell():
    assert ours.table(["A"], [["one\ntwo"]], [False]).splitlines()[2:] == ["| one<br />two |"]


def test_only_web_addresses_and_paths_become_links():
    assert ours.link("x", "https://a.test/(b) c") == "[x](https://a.test/%28b%29%20c)"
    assert ours.link("x", "javascript:alert(1)") == "x (javascript:alert(1))"


def test_a_log_line_cannot_close_its_code_block():
    assert "<script>" not in ENGINES["MkDocs"](ours.fence("```\n<script>\n````"))


def test_charts_and_csv_hold_it_as_text(project):
    for system in ("h100", "gb200"):
        project.add_run("v1", facts=H100 | {"model": HOSTILE, "system": system})
    project("render")
    (chart,) = (project.root / "docs/performance/charts/models/training").iterdir()
    assert HOSTILE in " ".join(" ".join(ElementTree.parse(chart).getroot().itertext()).split())
    (row,) = csv.DictReader(io.StringIO(project.read("docs/performance/downloads/training/v1/h100-bf16.csv")))
    assert row["model"] == f"'{HOSTILE}"
