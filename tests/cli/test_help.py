"""The parser, checked against what it has to offer."""

import re
import shlex
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from flashctl.cli.parser import build_parser, parse
from flashctl.reading import ReadOptions
from flashd.staging.options import PRESETS, TrainingOptions


def commands(parser):
    yield parser
    for group in parser._subparsers._group_actions if parser._subparsers else ():
        for child in group.choices.values():
            yield from commands(child)


COMMANDS = {parser.prog: parser for parser in commands(build_parser())}


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_ends_with_an_example_that_parses(command):
    example = COMMANDS[command].format_help().splitlines()[-1].strip()
    assert example.startswith(command)
    assert parse(shlex.split(example)[1:]).handler


def test_every_option_is_offered():
    args = parse(["train", "table.csv", "--target", "y"])
    declared = {field.name for field in fields(TrainingOptions) + fields(ReadOptions)}
    assert declared - set(vars(args)) == {"more_targets"}
    help = "".join(COMMANDS["flashctl train"].format_help().split())
    assert all(preset in help for preset in PRESETS)


def test_every_option_is_documented():
    docs = Path(__file__).parents[2] / "docs"
    documented = set(
        re.findall("--[a-z-]+", "".join((docs / p).read_text() for p in ("cli.md", "files.md")))
    )
    offered = {flag for parser in COMMANDS.values() for flag in parser._option_string_actions}
    assert offered - documented == {"-h", "-o", "--output"}


def test_the_address_may_come_before_or_after_the_command():
    assert parse(["--address", "a:1", "datasets", "list"]).address == "a:1"
    assert parse(["datasets", "list", "--address", "a:1"]).address == "a:1"


def test_quick_commands_import_nothing_heavy():
    code = "import sys, flashctl.cli.jobs, flashctl.cli.training; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pyarrow", "flashd"}.intersection(loaded)
