"""Every interface follows the one declaration of the training options."""

import inspect
import re
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor as Field

from flashctl import AsyncClient, Client, limits
from flashctl.cli import options as arguments
from flashctl.cli.parser import parse
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.messages import build, fields_of, to_message
from flashctl.option_kinds import Choice, Names, Pairs, Switch
from flashctl.options import OPTIONS, SAMPLING_METHODS, Group, Option, Options, checked
from flashctl.v1 import job_pb2
from flashd import FlashRegressor
from flashd.evolution.sampling.methods import METHODS

PROTO = (Path(__file__).parents[2] / "protos/flash/v1/job.proto").read_text()
TYPES = {str: Field.TYPE_STRING, int: Field.TYPE_INT64, float: Field.TYPE_DOUBLE}


def test_the_contract_has_the_declared_options():
    assert set(job_pb2.TrainingOptions.DESCRIPTOR.fields_by_name) == {
        "target",
        "more_targets",
        *OPTIONS,
    }
    assert tuple(METHODS) == SAMPLING_METHODS


@pytest.mark.parametrize("name", OPTIONS)
def test_the_contract_gives_the_type_the_choices_and_the_default(name):
    default, kind, *_ = OPTIONS[name]
    field = job_pb2.TrainingOptions.DESCRIPTOR.fields_by_name[name]
    unusual = {Switch: Field.TYPE_BOOL, Pairs: Field.TYPE_MESSAGE}
    assert field.type == unusual.get(type(kind), TYPES[kind.parse])
    assert field.has_presence != (kind.repeats or isinstance(kind, Names))
    comment = re.search(rf"((?:  //.*\n)*)  \w.* {name} = ", PROTO)[1].lower()
    if isinstance(kind, Choice):
        assert f"{default} (the default)" in comment
        assert set(kind.choices) <= set(re.findall(r"[\w-]+", comment))
    elif default not in (None, ()):
        assert f"default {str(default).lower().removesuffix('.0')}" in comment


@pytest.mark.parametrize(
    "function", [Client.start, Client.train, AsyncClient.train, FlashRegressor]
)
def test_signatures_show_the_keywords_and_defaults(function):
    shown = {name: each.default for name, each in inspect.signature(function).parameters.items()}
    if function is FlashRegressor:
        shown |= {
            "seed": shown["random_state"],
            "test_fraction": Options.test_fraction,
            "classify": False,
        }
    assert {name: each.default for name, each in OPTIONS.items()}.items() <= shown.items()


def test_the_command_line_and_python_agree():
    line = "--width 4 --no-racing --functions add,mul --exclude a --exclude b --time-budget 2"
    args = parse(["train", "table.csv", "--target", "y", *line.split()])
    given = checked({name: getattr(args, name) for name in OPTIONS})
    keywords = {"functions": ["add", "mul"], "exclude": np.array(["a", "b"]), "time_budget": 2}
    assert Options("y", **given) == Options("y", width=np.int64(4), racing=False, **keywords)
    assert given["exclude"] == ("a", "b")


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"width": 0}, InvalidInput, "width must be a whole number of at least 1, not 0"),
        ({"width": 1.5}, InvalidInput, "width must be a whole number"),
        ({"width": limits.WIDTH + 1}, LimitExceeded, "the limit is 4,096"),
        ({"time_budget": float("nan")}, InvalidInput, "must be a positive number"),
        ({"test_fraction": "0.2"}, InvalidInput, "must lie between 0 and 0.9"),
        ({"racing": "no"}, InvalidInput, "must be True or False"),
        ({"functions": []}, InvalidInput, "at least one function"),
        ({"exclude": object()}, InvalidInput, "must be a list of texts"),
        ({"group": 3}, InvalidInput, "group must be a text"),
        ({"widht": 2}, InvalidInput, "unknown option 'widht'"),
    ],
)
def test_a_bad_option_is_named(given, error, message):
    with pytest.raises(error, match=message):
        checked(given)


def test_the_estimator_refuses_an_unknown_keyword():
    with pytest.raises(TypeError, match="'seed'"):
        FlashRegressor(seed=1)


def test_a_dict_needs_only_an_entry_and_a_field(monkeypatch):
    monkeypatch.setitem(OPTIONS, "units", Option(None, Pairs("NAME=UNIT"), Group.DATA, "a unit"))
    file = descriptor_pb2.FileDescriptorProto(name="units.proto", syntax="proto3")
    message = file.message_type.add(name="Options")
    entry = message.nested_type.add(name="UnitsEntry", options={"map_entry": True})
    entry.field.add(name="key", number=1, type=Field.TYPE_STRING, label=1)
    entry.field.add(name="value", number=2, type=Field.TYPE_STRING, label=1)
    message.field.add(name="units", number=1, label=3, type_name=".Options.UnitsEntry")
    (pool := descriptor_pool.DescriptorPool()).Add(file)
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName("Options"))

    [(flag, settings)] = arguments.training("units").items()
    (parser := ArgumentParser()).add_argument(flag, **settings)
    given = checked(vars(parser.parse_args(["--units", "v=m/s", "--units", "t=s"])))
    assert given == {"units": {"v": "m/s", "t": "s"}}
    assert fields_of(build(kind, **given)) == fields_of(to_message(kind, given)) == given
    with pytest.raises(InvalidInput, match="units must be given as NAME=UNIT"):
        checked({"units": ["v"]})
