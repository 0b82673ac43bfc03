"""Units of measurement, as people write them. Pint is imported only once a text looks like one."""

import re
from functools import cache, lru_cache
from typing import Any

_LONGEST = 60
_IN_NAME = re.compile(r"(.*?\S)\s*\[([^\[\]]+)\]")
_PLAIN_NUMBER = ("-", "\u2013", "1")
# Pint would work out any arithmetic, so a number may only be a small exponent, or the 1 of 1/s.
_EXPONENT = re.compile(
    r"(?<=[^\W\d]|\))(?:\^|\*\*)?(?:([-+]?[0-9](?:\.[0-9]+)?)|\(([-+]?[0-9](?:/[1-9])?)\))(?![\w^]|\*\*)"
)
_WITHOUT_EXPONENTS = re.compile(r"(?!.*\*\*)(?:1\s*/)?(?:[^\W\d]|[\s*/()%°·⁻])+")


def name_and_unit(header: str) -> tuple[str, str]:
    """Of `mass [kg]`. The second is empty without brackets, and need not be a unit with them."""
    match = _IN_NAME.fullmatch(header)
    return (match[1], match[2]) if match else (header, "")


def unwrapped(cell: str) -> str:
    return cell[1:-1].strip() if cell[:1] + cell[-1:] in ("[]", "()") else cell


@lru_cache(1024)
def parsed_unit(text: str) -> Any:
    """Pint's unit, or None if the text is none. A temperature stands for a difference."""
    if (text := text.strip()) in _PLAIN_NUMBER:
        return _registry().dimensionless
    if len(text) > _LONGEST or not _WITHOUT_EXPONENTS.fullmatch(_EXPONENT.sub("", text)):
        return None
    try:
        unit = _registry().parse_units(_EXPONENT.sub(lambda m: f"**({m[1] or m[2]})", text))
        one, zero = (_registry().Quantity(number, unit) for number in (1.0, 0.0))
        return (one - zero).units
    except Exception:  # its parser raises a dozen kinds, its own and Python's
        return None


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
