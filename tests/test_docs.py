"""Checks that the documentation matches the product."""

import inspect
import re
import shlex
import tomllib
from itertools import takewhile
from pathlib import Path

import click
import msgspec
import pytest

import dewline
from dewline.cli.app import COMMANDS, app
from dewline.model import settings
from dewline.model.states import State

ROOT = Path(__file__).parent.parent
PAGES = {page: page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def find_code_blocks(language):
    found = (re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL) for text in PAGES.values())
    return [block for page in found for block in page]


def get_doc_page(name):
    return PAGES[ROOT / "docs" / f"{name}.md"]


def test_every_command_setting_and_state_is_documented():
    sections = (settings.Settings, *settings.Section.__subclasses__())
    names = {field.name for section in sections for field in msgspec.structs.fields(section)}

    assert [name for name in COMMANDS if f"`{name}`" not in get_doc_page("commands")] == []
    assert [n for n in names if not re.search(rf"`\[?{n}\b", get_doc_page("settings"))] == []
    assert [state for state in State if f"`{state}`" not in get_doc_page("crawling")] == []


def test_public_api_signatures_can_be_inspected():
    methods = inspect.getmembers(dewline.Collection, inspect.isfunction)
    signatures = {name: inspect.signature(method) for name, method in methods if name[0] != "_"}

    assert "query" in signatures["search"].parameters
    assert "path" in inspect.signature(dewline.open).parameters


def test_relative_links_resolve():
    def anchors(text):
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings)}

    for page, text in PAGES.items():
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`]*`", "", text)):
            name, _, anchor = link.partition("#")
            target = (page.parent / name).resolve() if name else page
            assert target.exists() and anchor in anchors(PAGES.get(target, "")), (page.name, link)


@pytest.mark.parametrize(
    "line",
    sorted(
        line
        for block in find_code_blocks("(?:sh|console|bash)")
        for line in re.findall(r"^(?:\$ )?dewline (.*)", block.replace("\\\n", ""), re.MULTILINE)
    ),
)
def test_shell_examples_parse(line):
    words = shlex.split(line, comments=True)
    words = list(takewhile(lambda word: word not in ("|", ">", ">>", "&"), words))
    command = app
    while isinstance(command, click.Group):
        command = command.get_command(click.Context(command), words.pop(0))

    assert command.make_context("dewline", words).params


def test_settings_examples_are_valid():
    assert all(settings.parse_settings(tomllib.loads(block)) for block in find_code_blocks("toml"))


def test_python_example_runs(site, tmp_path, monkeypatch, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", get_doc_page("commands"), re.DOTALL)
    home = site.add_page("/", "Getting started", "First, sow the seeds")
    monkeypatch.chdir(tmp_path)

    exec(example.replace("https://example.org/", home))

    assert f"{home} First, sow the seeds" in capsys.readouterr().out
