"""Times of day and durations, as seconds."""

import re

DAY = 86_400
SECONDS = r"(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?"
HALF = r" ?(?P<half>[ap])\.?m\.?"
_DAYS = r"(?P<days>-?\d+) days?"
CLOCK_PATTERNS = [
    rf"(?:{_DAYS},? \+?)?(?P<hour>\d+):(?P<minute>\d\d)(?::{SECONDS})?(?:{HALF})?",
    rf"(?P<hour>[01]\d|2[0-3])\.(?P<minute>\d\d)\.{SECONDS}",
    _DAYS,
]


def parts_of(text: str, patterns: list[str]) -> dict[str, str] | None:
    """The groups that the first matching pattern fills."""
    for pattern in patterns:
        if match := re.fullmatch(pattern, text.lower(), re.ASCII):
            return {name: part for name, part in match.groupdict().items() if part}
    return None


def seconds_after(days: float, parts: dict[str, str]) -> float | None:
    """So many days and the time of day in `parts`, if there is such a time."""
    hour, minute, second = (float(parts.get(name, 0)) for name in ("hour", "minute", "second"))
    if minute >= 60 or second > 60 or ("half" in parts and hour > 12):
        return None
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    return days * DAY + (hour * 60 + minute) * 60 + second + float(f"0.{parts.get('fraction', 0)}")


def duration_of(text: str) -> float | None:
    parts = parts_of(text, CLOCK_PATTERNS)
    return None if parts is None else seconds_after(float(parts.get("days", 0)), parts)
