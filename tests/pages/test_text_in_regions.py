"""Filling a region loses nothing that a person wrote in it."""

import shutil

import pytest

PAGE = "docs/about.md"
COMMENTS = ["<!-- %s -->", "{/* %s */}", "[//]: # (%s)"]


@pytest.fixture(autouse=True)
def _a_page_with_a_region(project):
    project.add_run("v1")
    project.write("perfdocs.yml", {"pages": {"mine": {"into": PAGE}}})


def _page(text="", comment=COMMENTS[0]):
    return f"# About\n\n{comment % 'perfdocs:begin mine'}\n{text}\n{comment % 'perfdocs:end'}\n"


def _copies(project):
    """What a render keeps, each of which it must name."""
    said, copies = project("render").err, list(project.root.glob(f".perfdocs/replaced/*/{PAGE}"))
    assert all(copy.relative_to(project.root).as_posix() in said for copy in copies)
    assert project.codes("check", status=0) in ([], ["region-markers"])
    return [copy.read_text() for copy in copies]


def test_a_table_that_is_wrapped_is_kept(project):
    project.write(PAGE, page := _page("| Ours |\n|--|\n| 1 |\n\nMeasured on a cold day.\n"))
    assert _copies(project) == [page]


@pytest.mark.parametrize("place", ["Release **v1**.", "<!-- perfdocs:end -->", "<!-- Filled", " Digest"])
def test_words_added_to_a_filled_region_are_kept(project, place):
    project.write(PAGE, _page())
    project("render")
    project.edit(PAGE, place, f"Our analysis.\n{place}")
    page = project.read(PAGE)
    assert _copies(project) == [page]


@pytest.mark.parametrize("comment", COMMENTS)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_our_own_text_needs_no_copy_even_in_a_fresh_clone(project, comment, ending):
    project.write(PAGE, _page(comment=comment))
    assert _copies(project) == []
    assert f"{comment.partition('%')[0]}Filled by perfdocs." in project.read(PAGE)
    project.write(PAGE, project.read(PAGE).replace("\n", ending))
    shutil.rmtree(project.root / ".perfdocs")
    project.add_run("v1", gpus=16)
    assert _copies(project) == []


def test_a_region_without_a_seal_is_up_to_date_until_its_tables_change(project):
    project.write(PAGE, _page())
    project("render")
    page = "".join(line for line in project.read(PAGE).splitlines(True) if "Filled by" not in line)
    project.write(PAGE, page)
    assert (project.json("check"), _copies(project), project.read(PAGE)) == ([], [], page)
    project.add_run("v1", gpus=16)
    assert _copies(project) == [page]


def test_the_copy_of_a_linked_page_holds_its_text(project):
    (project.root / PAGE).symlink_to(project.write("elsewhere/about.md", page := _page("Our words.\n")))
    assert _copies(project) == [page]
