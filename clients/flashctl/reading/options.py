"""The choices that settle what a file leaves open."""

import codecs
from dataclasses import dataclass

from flashctl.errors import InvalidInput
from flashctl.table import Reading


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a choice to the file. Each field is also an option of the command line."""

    sheet: str | None = None  # a name, or a number from 1
    encoding: str | None = None
    delimiter: str | None = None  # a space means any run of spaces and tabs
    header: bool | None = None
    skip_rows: int | None = None  # lines above the header
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    text: tuple[str, ...] = ()  # columns that hold categories, whatever they look like
    exclude: tuple[str, ...] = ()  # columns that are not read at all
    rename_repeats: bool = False

    def __post_init__(self) -> None:
        Reading(self.decimal or "", date_order=self.date_order or "")  # which checks them
        if (delimiter := self.delimiter) is not None and (
            len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0'
        ):
            raise InvalidInput(f"the delimiter must be one ASCII character, not {delimiter!r}")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise InvalidInput("the number of rows to skip cannot be negative")
        try:
            codecs.decode(b"", self.encoding or "utf-8") + ""
        except LookupError, TypeError:
            raise InvalidInput(f"unknown text encoding {self.encoding!r}") from None
