"""Every command, with its help and an example. A handler is named, and imported only when run."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from flashctl.cli import options
from flashctl.cli.options import Options, flag, option, repeated
from flashctl.cli.terminal import tell

NAME: Options = {"name": option("NAME", "the job, which is also the name of its model")}
VERSION: Options = {
    "--version": option("N", "of the model (default: the served one)", int, default=0)
}
CHOICE: Options = {
    "--best": flag("the one formula that the evidence supports"),
    "--max-size": option("N", "the best formula of at most N nodes", int),
}
OUTPUT: Options = {"-o --output": option("OUT", "the file to write (default: standard output)")}
FILE_HELP = "CSV or TSV (plain or compressed), Parquet, Excel, or - for standard input"
REPLACE: Options = {
    "--replace": flag("if the name is in use, take over from that model when ready")
}
KEEP: Options = {"--keep": repeated("COLUMN", "copy this column of the input to the output")}
READING = {"reading the file": options.READING_OPTIONS}
FLASHD_OPTIONS = """Start the local daemon in the background. It takes flashd's options, such as
--device auto|cpu|gpu, --cluster ADDRESS, --listen HOST:PORT, --http HOST:PORT,
--token-file, --tls-cert, --tls-key and --no-auth; see flashd --help."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(formatter_class=formatter, allow_abbrev=False, **settings)
        # Suppressed, so that a command does not overwrite what was given before its name.
        _add_options(self, options.CONNECTION_OPTIONS, default=argparse.SUPPRESS)

    def error(self, message: str) -> NoReturn:
        tell(f"flashctl: error: {message} (see {self.prog} --help)")
        raise SystemExit(2)


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = build_parser()
    args, rest = parser.parse_known_args(arguments, argparse.Namespace(address=None, ca_cert=None))
    if "handler" not in args:
        parser.print_help()
        raise SystemExit(2)
    if rest and args.handler != "daemon.start":
        args.parser.error(f"unrecognized arguments: {' '.join(rest)}")
    args.flashd_options = rest
    return args


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="flashctl",
        description="Train models made of formulas on a Flash daemon, and predict from them.",
        epilog=_example("train houses.csv --target price --name houses"),
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    _add_job_commands(commands)
    _add_model_commands(commands)
    _add_upkeep_commands(commands)

    datasets = _group(commands, "datasets", "store tables to train on", "datasets list")
    add: Options = {
        "file": option("FILE", FILE_HELP),
        "--name": option("NAME", "default: one made from the content"),
        **options.training("exclude"),
    }
    _command(datasets, "datasets.add", "store a file", "add houses.csv --name houses", add, READING)
    append: Options = {"name": option("NAME", "the dataset"), "file": option("FILE", FILE_HELP)}
    _command(
        datasets,
        "datasets.append",
        "add a file's rows to a dataset",
        "append houses june.csv",
        append,
        READING,
    )
    _command(datasets, "datasets.list_all", "list the datasets", "list")
    name = {"name": option("NAME", "the dataset")}
    _command(datasets, "datasets.remove", "remove a dataset; models stay", "remove houses", name)

    daemon = _group(commands, "daemon", "control the daemon", "daemon status")
    start = _command(daemon, "daemon.start", "start the local daemon", "start --device cpu")
    start.description = FLASHD_OPTIONS
    _command(daemon, "daemon.stop", "stop it; running jobs go on at its next start", "stop")
    _command(
        daemon, "daemon.status", "show its devices and load, or fail if none answers", "status"
    )
    return parser


def _add_job_commands(commands: Any) -> None:
    job: Options = {
        "source": option("SOURCE", f"a dataset's name, or a file: {FILE_HELP}"),
        "--target": options.repeated("COLUMN", "the column to predict") | {"required": True},
        "--name": option("NAME", "of the job and its model (default: made from the target)"),
        **REPLACE,
    }
    groups = {**options.TRAINING_GROUPS, **READING}
    example = "houses.csv --target price --name houses --time-budget 30"
    for name, help in (
        ("train", "train a model, show progress and print a summary"),
        ("start", "start training and return at once"),
    ):
        command = _command(commands, f"training.{name}", help, f"{name} {example}", job, groups)
        command.usage = "%(prog)s SOURCE --target COLUMN [--name NAME] [options]"
    any_job = {"name": option("NAME", "default: every job", nargs="?")}
    _command(commands, "jobs.status", "show one job, or list all", "status houses --json", any_job)
    _command(commands, "jobs.watch", "show a job's progress until it ends", "watch houses", NAME)
    _command(commands, "jobs.stop", "end a job and keep its best model", "stop houses", NAME)
    budget = options.training("time_budget", "max_instances")
    _command(
        commands,
        "jobs.resume",
        "continue a stopped or finished job",
        "resume houses --time-budget 60 --watch",
        {**NAME, **budget, "--watch": flag("show progress until it ends")},
    )
    _command(commands, "jobs.delete", "remove a job and its model", "delete houses", NAME)


def _add_model_commands(commands: Any) -> None:
    predict: Options = {
        "file": option("FILE", FILE_HELP),
        "--interval": option("LEVEL", "add lower and upper bounds that cover, say, 0.9", float),
        **KEEP,
        "--unfamiliar": flag(
            "add a column that names the inputs that are unlike those of training"
        ),
    }
    _command(
        commands,
        "predict.predict",
        "write CSV with a prediction for each row of a file",
        "predict houses new.csv --keep id --interval 0.9 -o prices.csv",
        NAME | predict | OUTPUT | CHOICE | VERSION,
        READING,
    )
    rows = NAME | {"file": predict["file"]} | KEEP | OUTPUT | CHOICE | VERSION
    reasons = {"--reasons": option("N", "add each row's N main reasons, in words", int, default=0)}
    _command(
        commands,
        "explain.explain",
        "write CSV with each column's contribution to each row's prediction",
        "explain houses new.csv --keep id --reasons 3",
        rows | reasons,
        READING,
    )
    _command(
        commands,
        "explain.effects",
        "show each column's effect, and the strongest pairs",
        "effects houses",
        NAME | CHOICE | VERSION,
    )
    _command(
        commands,
        "explain.features",
        "write CSV with the values of a formula's symbols, such as room_mean",
        "features houses new.csv --best",
        rows,
        READING,
    )
    form = option(
        "FORMAT", "text, latex, python, c, sql, excel or onnx; alone, of the served model"
    )
    keep = {"--keep": repeated("COLUMN", "with sql, pass this column of the table on")}
    _command(
        commands,
        "models.formula",
        "list the formulas by size and error, or print one",
        "formula houses --best --format latex",
        NAME | CHOICE | {"--format": form} | keep | OUTPUT | VERSION,
    )
    _command(
        commands,
        "models.report",
        "write a self-contained HTML page about a model",
        "report houses -o report.html",
        NAME | OUTPUT,
    )
    _command(commands, "models.versions", "list a model's versions", "versions houses", NAME)
    _command(
        commands,
        "models.export",
        "write a model as one JSON file",
        "export houses -o houses.json",
        NAME | OUTPUT | VERSION,
    )
    model_file: Options = {
        "file": option("FILE", "from export or FlashRegressor, or - for standard input"),
        "--name": option("NAME", "default: made from the model's target"),
        **REPLACE,
    }
    example = "import houses.json --name houses"
    _command(commands, "models.import_model", "serve a model file", example, model_file)


def _add_upkeep_commands(commands: Any) -> None:
    rows = option("FILE", "of new rows (default: those appended to its dataset)", nargs="?")
    _command(
        commands,
        "training.update",
        "learn from new rows, and serve the result if it is as good",
        "update houses june.csv",
        NAME | {"file": rows} | options.training("time_budget", "max_instances", "window"),
        READING,
    )
    evaluate: Options = {
        "names": option("NAME", "a model, or a version of it as in houses@3", nargs="+"),
        "file": option("FILE", FILE_HELP),
        "--version": repeated("N", "of each model (default: the served one)") | {"type": int},
        "--by": option("COLUMN", "break the measures down by this column"),
        "--interval": option(
            "LEVEL", "whose coverage is checked (default: 0.9)", float, default=0.9
        ),
        "--target": repeated("COLUMN", "the file's column for the target, if its name is another"),
    }
    _command(
        commands,
        "upkeep.evaluate",
        "measure models on a file with known targets, and compare them",
        "evaluate houses houses@3 june.csv --by town",
        evaluate,
        READING,
    )
    version = option("VERSION", "a number, or 'latest' to serve the newest from now on", _version)
    _command(
        commands,
        "upkeep.promote",
        "serve one version until told otherwise",
        "promote houses 3",
        NAME | {"version": version},
    )
    _command(
        commands,
        "upkeep.drift",
        "compare the rows served lately with those of training",
        "drift houses",
        NAME,
    )


def _version(text: str) -> int:
    if text != "latest" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a number or latest, not {text!r}")
    return 0 if text == "latest" else int(text)


def _group(commands: Any, name: str, help: str, example: str) -> Any:
    parser = commands.add_parser(name, help=help, description=help, epilog=_example(example))
    return parser.add_subparsers(title="commands", metavar="COMMAND", required=True)


def _command(
    commands: Any,
    handler: str,
    help: str,
    example: str,
    arguments: Options | None = None,
    groups: dict[str, Options] | None = None,
) -> argparse.ArgumentParser:
    """The command's name is the first word of its example."""
    name, _, rest = example.partition(" ")
    parser = commands.add_parser(name, help=help, description=f"{help[0].upper()}{help[1:]}.")
    parser.epilog = _example(f"{parser.prog.removeprefix('flashctl ')} {rest}".strip())
    parser.set_defaults(handler=handler, parser=parser)
    _add_options(parser, {**(arguments or {}), "--json": flag("print the result as JSON")})
    for title, group in (groups or {}).items():
        _add_options(parser.add_argument_group(title), group)
    return parser


def _add_options(parser: Any, arguments: Options, **more: Any) -> None:
    for flags, settings in arguments.items():
        parser.add_argument(*flags.split(), **settings, **more)


def _example(command: str) -> str:
    return f"example:\n  flashctl {command}"
