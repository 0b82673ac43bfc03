"""Dataclasses to protobuf messages and back, by the names of their fields."""

from functools import partial
from typing import Any

import msgspec
from google.protobuf.message import Message

from flashctl.errors import InvalidInput


def from_message[T](kind: type[T], message: Message) -> T:
    return msgspec.convert(fields_of(message), kind)


def to_message[M: Message](kind: type[M], value: Any) -> M:
    """`value` is a dataclass, or a dict of its fields."""
    return kind(**_spelled(kind.DESCRIPTOR, msgspec.to_builtins(value, builtin_types=[bytes])))


def build[M: Message](kind: type[M], **fields: Any) -> M:
    """A request from a user's arguments, which protobuf may refuse without saying which."""
    message = kind()
    for name, value in fields.items():
        try:
            message.MergeFrom(kind(**{name: value}))
        except TypeError, ValueError:
            raise InvalidInput(f"{name} cannot be {value!r:.100}") from None
    return message


def fields_of(message: Message) -> dict[str, Any]:
    """Plain values, leaving out the optional fields and enums that are not set."""
    fields: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        if field.has_presence and not message.HasField(field.name):
            continue
        value = getattr(message, field.name)
        if field.enum_type:
            if value:
                name = field.enum_type.values_by_number[value].name
                fields[field.name] = name.removeprefix(_prefix(field.enum_type)).lower()
        elif _is_map(field):
            fields[field.name] = dict(value)
        elif is_repeated(field):
            fields[field.name] = tuple(map(fields_of, value) if field.message_type else value)
        else:
            fields[field.name] = fields_of(value) if field.message_type else value
    return fields


def _spelled(descriptor: Any, fields: dict[str, Any]) -> dict[str, Any]:
    """The same fields, with enum values as protobuf spells them."""
    spelled = {}
    for name, value in fields.items():
        field = descriptor.fields_by_name[name]
        if value is None:
            continue
        if field.enum_type:
            value = _prefix(field.enum_type) + value.upper()
        elif field.message_type and not _is_map(field):
            spell = partial(_spelled, field.message_type)
            value = list(map(spell, value)) if is_repeated(field) else spell(value)
        spelled[name] = value
    return spelled


def is_repeated(field: Any) -> bool:
    """Old versions of protobuf have only `label`, and new ones only `is_repeated`."""
    if hasattr(field, "is_repeated"):
        return field.is_repeated
    return field.label == field.LABEL_REPEATED


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _prefix(enum: Any) -> str:
    return enum.values[0].name.removesuffix("UNSPECIFIED")
