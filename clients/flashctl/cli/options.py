"""The options that several commands share, as arguments of `add_argument`. None means unset."""

from argparse import BooleanOptionalAction
from typing import Any

Options = dict[str, dict[str, Any]]


def option(metavar: str, help: str, type: Any = str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, "type": type, **more}


def flag(help: str, action: Any = "store_true", **more: Any) -> dict[str, Any]:
    return {"help": help, "action": action, "default": None, **more}


def repeated(metavar: str, help: str) -> dict[str, Any]:
    return option(metavar, f"{help}; may be repeated", action="append")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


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

EXCLUDE: Options = {"--exclude": repeated("COLUMN", "leave the column out")}

BUDGET_OPTIONS: Options = {
    "--time-budget": option("SECONDS", "of training; upload and compilation are left out", float),
    "--max-instances": option("N", "end after this many instances in all", int),
}

DATA_OPTIONS: Options = {
    **EXCLUDE,
    "--group": option("COLUMN", "keep rows that agree in this column in one split"),
    "--weight": option("COLUMN", "the column of row weights"),
    "--split-by": option("COLUMN", "hold out the rows that are latest in this column"),
    "--validation-fraction": option("SHARE", "of the rows (default: 0.1)", float),
    "--test-fraction": option("SHARE", "of the rows (default: 0.2)", float),
}

SEARCH_OPTIONS: Options = {
    "--preset": option(
        "NAME", "auto (default), mse, mse-f, corr, corr-f, mse-corr, mse-corr-f, mixed or standard"
    ),
    **BUDGET_OPTIONS,
    "--population": option("N", "programs in an instance (default: the preset's)", int),
    "--generations": option("N", "of an instance (default: the preset's)", int),
    "--functions": option("LIST", "the primitives, such as add,sub,mul,div,sin", _names),
    "--start-from": repeated("FORMULA", "seed the search with a formula in the columns' names"),
    "--seed": option("N", "of all random choices (default: 0)", int),
    "--no-racing": flag("score every program on all rows", "store_false", dest="racing"),
}

SAMPLING_OPTIONS: Options = {
    "--sampling": option(
        "METHOD",
        "none (default), sems, interleaved, random-interleaved, rss, dss, hss, hierarchical, "
        "balanced-block, bagging or boosting",
    ),
    "--sems-subsets": option("K", "sems: disjoint subsets (default: 5)", int),
    "--sems-percent": option(
        "T", "sems: percent of the generations on subsets (default: 20)", float
    ),
    "--interleave-probability": option(
        "P", "random-interleaved: chance of a generation on one row (default: 0.5)", float
    ),
    "--subset-fraction": option("SHARE", "of the rows in a subset or block (default: 0.1)", float),
    "--subset-renewal": option("N", "rss: generations that a subset lasts (default: 1)", int),
}
