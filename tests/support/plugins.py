"""Plug-ins as a user writes them, and the manual's own examples."""

import re
import sys
import textwrap

import yaml
from tensorboardX import SummaryWriter

from support.needs import REPOSITORY

IMPORTS = "import os, pathlib, re, sys\nimport perfdocs\n"
READER = """
markers = ("ACME ",)
tags = {"ms": ("step_time_s", 0.001)}
def read_line(self, line):
    return dict(re.findall(r"([\\w.]+)=(\\S+)", line)) or None
"""


def plugin(protocol, name, *parts):
    """A class's source. A member in a later part replaces one in an earlier part."""
    body = "\n".join([f"name = {name!r}", *map(textwrap.dedent, parts)])
    return f"class {name.title()}{protocol}(perfdocs.{protocol}):\n{textwrap.indent(body, '    ')}\n"


def reader(*parts, name="acme"):
    return plugin("Reader", name, READER, *parts)


def acme_log(steps=range(1, 11), banner="gpus=8", fields="ms=500 loss=2.5"):
    return f"ACME {banner}\n" + "".join(f"ACME step={step} {fields}\n" for step in steps)


def configure(project, **settings):
    project.write("perfdocs.yml", (yaml.safe_load(project.read("perfdocs.yml")) or {}) | settings)


def add_plugins(project, **files):
    """Writes each source to NAME.py, and lists those files in this order."""
    for name, source in files.items():
        project.write(f"{name}.py", IMPORTS + source)
    configure(project, plugins=[f"{name}.py" for name in files])


def write_events(folder, scalars, steps=range(1, 11), texts=None):
    with SummaryWriter(str(folder)) as writer:
        for tag, text in (texts or {}).items():
            writer.add_text(tag, str(text), 0)
        for step in steps:
            for tag, value in scalars.items():
                writer.add_scalar(tag, value, step)
    return folder


def blocks(page, language, heading=None):
    """The code blocks of a page under docs/, or of one of its second-level sections."""
    text = (REPOSITORY / "docs" / page).read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def example(project, heading):
    """Makes a section of the plug-in reference, with its settings, part of the project."""
    (source,) = blocks("reference/plugins.md", "python", heading)
    name = project.write(f"{heading.lower()}_example.py", source).name
    listed = yaml.safe_load(project.read("perfdocs.yml")).get("plugins", [])
    configure(project, plugins=[*listed, name])
    for settings in blocks("reference/plugins.md", "yaml", heading):
        configure(project, **yaml.safe_load(settings))


def forget_modules(folder):
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(folder)):
            del sys.modules[name]
