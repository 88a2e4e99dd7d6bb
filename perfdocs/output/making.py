"""Making those files of a render that the cache cannot vouch for. No page is written here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from perfdocs.output.cache import RenderCache
from perfdocs.output.marker import marked
from perfdocs.output.render import Render
from perfdocs.pages.charts.data import Chart
from perfdocs.pages.charts.svg import draw
from perfdocs.pages.files import Content, Files
from perfdocs.project.project import Project
from perfdocs.util.files import unreadable


@dataclass
class Made:
    # The names of all files, by their key.
    names: dict[str, list[str]]
    # Those that may have changed.
    fresh: dict[str, bytes] = field(default_factory=dict)
    charts_drawn: int = 0

    def files(self) -> dict[str, None]:
        return dict.fromkeys(chain.from_iterable(self.names.values()))


def make_changed(render: Render, cache: RenderCache) -> Made:
    renderer, key_of = render.renderer, render.input_keys()

    def parts(name: str, make: Callable[..., Any], inputs: Sequence[tuple[object, ...]]) -> list[Any]:
        return cache.parts(name, [(key_of(make, one), partial(make, renderer, *one)) for one in inputs])

    def drawn(files: Files) -> tuple[dict[str, bytes], int]:
        charts = sum(isinstance(content, Chart) for content in files.values())
        return {file: bytes_of(file, content, render.project) for file, content in files.items()}, charts

    renderer.keep = parts
    wanted = {key_of(lazy.make, lazy.inputs): lazy for lazy in render.all.lazy_files()}
    outdated = {key: lazy for key, lazy in wanted.items() if key not in cache.untouched}
    made = Made({key: cache.untouched.get(key, []) for key in wanted})
    for key, (files, charts) in zip(outdated, render.made(outdated.values(), drawn), strict=True):
        made.names[key] = list(files)
        made.fresh |= files
        made.charts_drawn += charts
    render.shelve(key_of)
    return made


def bytes_of(file: str, content: Content, project: Project) -> bytes:
    if isinstance(content, Path):
        try:
            return content.read_bytes()
        except OSError as problem:
            raise unreadable(problem, project.shown(content)) from None
    if isinstance(content, str):
        return (marked(content, file) if file.endswith(".md") else content).encode(errors="replace")
    if callable(content):
        return content().encode(errors="replace")
    return content if isinstance(content, bytes) else draw(content)
