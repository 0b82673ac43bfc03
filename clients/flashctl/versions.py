"""Versions of models as users name them."""

from collections.abc import Sequence

from flashctl.errors import InvalidInput
from flashctl.option_kinds import as_names


def versions_named(
    name: str | Sequence[str], version: int | Sequence[int]
) -> list[tuple[str, int]]:
    """A name such as houses@3 has its own version, and any other stands for each `version`."""
    usual, found = version if isinstance(version, Sequence) else [version], []
    for model, at, number in (each.partition("@") for each in as_names(name)):
        if at and not (number.isdecimal() and len(number) < 19):
            raise InvalidInput(f"{model}@{number[:60]} must end in a version, as in {model}@3")
        found += [(model, each) for each in ([int(number)] if at else usual)]
    return found
