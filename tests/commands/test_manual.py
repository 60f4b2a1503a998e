"""The manual's examples run, and it leaves out nothing public."""

import doctest
import re
import shlex
from dataclasses import fields, is_dataclass
from pathlib import Path

import duckdb
import pytest

import analyses
from tests.support.needs import BUNDLED, ROOT
from tui.commands.group import cli


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def examples(name, language):
    return "".join(re.findall(f"```{language}\n(.*?)```", page(name), re.DOTALL))


@pytest.fixture(autouse=True)
def beside_the_traces(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("traces").symlink_to(BUNDLED)


def test_the_api_examples_print_what_the_page_says():
    test = doctest.DocTestParser().get_doctest(examples("api", "pycon"), {}, "api.md", None, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted
    assert not failed


def test_the_command_examples_find_something(lttui):
    lines = (examples("commands", "sh") + examples("requests", "sh") + examples("groups", "sh")).splitlines()
    assert lines
    for line in lines:
        assert lttui(*(word for word in shlex.split(line, comments=True)[1:] if word != "--csv"), "--json").rows, line


def test_the_export_examples_rank_the_root_causes_of_a_fleet(lttui):
    assert {lttui(*shlex.split(line)[1:]).status for line in examples("export", "sh").splitlines()} == {0}
    ranked = duckdb.connect().sql(examples("export", "sql")).fetchall()
    assert [row[:2] for row in ranked[:3]] == [("disk", "vdb"), ("thread", "database"), ("thread", "rt-hog")]


CONSOLE = (
    examples("../README", "console")
    + examples("time", "console")
    + examples("requests", "console")
    + examples("groups", "console")
    + examples("noise", "console")
    + examples("commands", "console")
)


@pytest.mark.parametrize("example", CONSOLE.split("$ lttui ")[1:], ids=lambda text: text[:20])
def test_each_example_with_output_prints_what_it_shows(lttui, example):
    command, *shown = example.splitlines()
    printed = " ".join(lttui(*shlex.split(command)).out.split())
    assert shown and [line for line in shown if " ".join(line.split()) not in printed] == []


@pytest.mark.parametrize("command", cli.commands)
def test_every_command_and_option_is_described(command):
    options = [name for param in cli.commands[command].params for name in param.opts if name.startswith("--")]
    assert [name for name in (command, *options) if f"`{name}" not in page("commands")] == []


@pytest.mark.parametrize("name", analyses.__all__)
def test_every_public_name_and_key_is_described(name):
    public = getattr(analyses, name)
    assert name in page("api")
    if is_dataclass(public):
        assert [item.name for item in fields(public) if f"`{item.name}`" not in page("api") + page("json")] == []
