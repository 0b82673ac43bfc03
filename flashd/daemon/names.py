"""The names of jobs and datasets. They are keys only, and never part of a path or a query."""

import re
from collections.abc import Container
from itertools import chain, count

from flashctl import limits
from flashctl.errors import InvalidInput


def check_name(what: str, name: str) -> None:
    if len(name) > limits.NAME_CHARACTERS or not re.fullmatch(r"\w[\w.-]*", name):
        raise InvalidInput(
            f"{name[:150]!r} cannot name a {what}: use up to {limits.NAME_CHARACTERS} letters, "
            "digits, '_', '-' and '.', not starting with '-' or '.'"
        )


def free_name(hint: str, taken: Container[str]) -> str:
    stem = "-".join(re.findall(r"\w+", hint[:64])) or "model"
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in names if name not in taken)
