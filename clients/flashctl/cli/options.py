"""The options that several commands share, as arguments of `add_argument`. None means unset."""

from argparse import BooleanOptionalAction
from typing import Any

from flashctl.option_kinds import Choice, Switch
from flashctl.options import OPTIONS, Group, Option

type Options = dict[str, dict[str, Any]]


def option(metavar: str, help: str, type: Any = str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, "type": type, **more}


def flag(help: str, action: Any = "store_true", **more: Any) -> dict[str, Any]:
    return {"help": help, "action": action, "default": None, **more}


def repeated(metavar: str, help: str) -> dict[str, Any]:
    return option(metavar, f"{help}; may be repeated", action="append")


def training(*names: str) -> Options:
    """Those of the training options that `flashctl.options` declares."""
    return dict(_training_argument(name, OPTIONS[name]) for name in names)


def _training_argument(name: str, declared: Option) -> tuple[str, dict[str, Any]]:
    default, kind, _, help = declared
    words = name.replace("_", "-")
    if isinstance(kind, Switch):
        prefix, action = ("--no-", "store_false") if default else ("--", "store_true")
        return prefix + words, flag(help, action, dest=name)
    if kind.repeats:
        return f"--{words}", repeated(kind.metavar, help)
    if isinstance(kind, Choice):
        help += f": {', '.join(kind.choices)}"
    if default is not None:
        help += f" (default: {default})"
    return f"--{words}", option(kind.metavar, help, kind.parse)


def _delimiter(text: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)


def _decimal(text: str) -> str:
    return {"point": ".", "comma": ","}.get(text, text)


CONNECTION_OPTIONS: Options = {
    "--address": option("HOST:PORT", "another daemon (or FLASHD_ADDRESS); token in FLASHD_TOKEN"),
    "--ca-cert": option("FILE", "the certificate authority of that daemon"),
}

READING_OPTIONS: Options = {
    "--sheet": option(
        "SHEET", "a workbook's sheet, by name or number (default: the one with the columns)"
    ),
    "--delimiter": option("CHARACTER", "between cells; also 'tab' or 'space'", _delimiter),
    "--encoding": option("NAME", "when it is not UTF-8, UTF-16 or Windows-1252"),
    "--header": flag("whether the first row holds names", BooleanOptionalAction),
    "--skip-rows": option("N", "lines above the table", int),
    "--decimal": option("MARK", "the decimal mark, '.' or ','", _decimal),
    "--date-order": option("ORDER", "dmy, mdy or ymd, for dates such as 01/02/03"),
    "--missing": repeated("TEXT", "a cell that means missing, besides NA, ? and the like"),
    "--text": repeated("COLUMN", "read the column as categories"),
    "--rename-repeats": flag("read repeated column names as a, a_2, a_3"),
}

TRAINING_GROUPS: dict[str, Options] = {
    group: training(*(name for name, declared in OPTIONS.items() if declared.group is group))
    for group in Group
}
