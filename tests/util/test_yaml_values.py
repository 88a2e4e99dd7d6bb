import pytest

from perfdocs.util.findings import PerfdocsError
from perfdocs.util.yamlio import load


def test_values_are_as_written_in_flow_style_too():
    data = load("{a: 25.10, b: 1:30:00, c: 1e-4, d: no, e: '1', f: !!str 2}", "f").data
    assert data == {"a": "25.10", "b": "1:30:00", "c": 1e-4, "d": "no", "e": "1", "f": "2"}


def test_every_duplicate_is_reported_once():
    document = load("a: &x\n  k: 1\n  k: 2\n  k: 3\nb: *x\n", "f")
    assert [finding.line for finding in document.duplicates] == [3, 4]
    assert (document.line_of(("a", "k")), document.line_of(("b", "k"))) == (4, 5)


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later():
    text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\n"
    assert load(text, "f").data["c"] == {"x": 3, "y": 1, "z": 2}


def test_an_anchor_may_be_given_again():
    assert load("[&x 1, *x, &x 2, *x]", "f").data == [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: *x", "has no anchor above it"),
        ("a: &x [*x]", "has no anchor above it"),
        ("a: 1\n---\nb: 2", "second YAML document"),
        ("a: {{ b }}", "key must be plain text"),
        ("<<: 1", "merges mappings only"),
    ],
)
def test_refusals_name_their_cause(text, words):
    with pytest.raises(PerfdocsError, match=words):
        load(text, "f")
