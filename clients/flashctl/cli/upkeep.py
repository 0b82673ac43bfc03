"""The commands that check on a served model, and choose its version."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace

from flashctl.cli.daemon import connect
from flashctl.cli.datasets import tables_of
from flashctl.cli.files import open_as
from flashctl.cli.jobs import as_json
from flashctl.cli.terminal import show, table
from flashctl.results import Drift, Evaluation, Field, Model, Score
from flashctl.versions import versions_named
from flashctl.words import counted, figure

_QUIET_COLUMNS = 20  # that are listed besides those with an alarm


def promote(args: Namespace) -> None:
    with connect(args) as client:
        job = client.promote(args.name, args.version)
    until = "until you promote another, or latest" if job.promoted else "and will serve newer ones"
    show(args, as_json(job), [f"{job.name} serves version {job.served_version}, {until}."])


def evaluate(args: Namespace) -> None:
    with connect(args) as client:
        wanted = versions_named(args.names, args.version or 0)
        models = [client.model(name, version=version) for name, version in wanted]
        columns = _columns_to_measure_on(models, args.target or ())
        missing = [cell for model in models for cell in model.missing]
        optional = [*filter(None, [args.by, models[0].weight])]
        with open_as(args, args.file, columns, missing, optional=optional) as reader:
            evaluation = client.evaluate(
                [f"{model.name}@{model.version}" for model in models],
                tables_of(reader, "Evaluating"),
                by=args.by,
                interval=args.interval,
                target=args.target or (),
            )
    show(args, evaluation, _evaluation(evaluation, args.by))


def drift(args: Namespace) -> None:
    with connect(args) as client:
        found = client.drift(args.name)
    show(args, found, _drift(found))


def _columns_to_measure_on(models: Sequence[Model], renamed: Sequence[str]) -> list[Field]:
    first = models[0]
    targets = [
        each for name in first.targets for each in first.training_columns if each.name == name
    ]
    targets = [
        replace(each, name=name) for each, name in zip(targets, renamed, strict=False)
    ] or targets
    columns: dict[str, Field] = {}
    for each in (*(column for model in models for column in model.inputs), *targets):
        columns.setdefault(each.name, each)
    return list(columns.values())


def _evaluation(evaluation: Evaluation, by: str | None) -> Iterator[str]:
    level = f"{100 * evaluation.interval:g}%"
    for target in dict.fromkeys(each.target for each in evaluation.scores):
        scores = [each for each in evaluation.scores if each.target == target]
        measures, names = scores[0].measures, list(map(_label, scores))
        yield f"{target}, on {counted(scores[0].rows, 'row')}"
        rows = [
            (f"{m.name}", *(_value(each, m.name) for each in scores), figure(m.baseline))
            for m in measures
        ]
        rows.append(("bias", *(figure(each.bias) for each in scores), "-"))
        rows.append(
            (f"within the {level} interval", *(_share(each.coverage) for each in scores), "-")
        )
        yield from table(
            [("", *names, "guessing"), *(row for row in rows if {*row[1:]} != {"-"})], "  "
        )
        for each in (each for each in evaluation.comparisons if each.target == target):
            way = "lower" if each.is_better else "higher"
            finding = (
                f"is {way} than that of" if each.is_beyond_chance else "cannot be told from that of"
            )
            chance = "beyond" if each.is_beyond_chance else "within"
            yield (
                f"The {measures[0].name} of {each.name}@{each.version} {finding} {names[0]}: "
                f"the difference is {chance} chance (p = {max(each.p_value, 1e-99):.2g})."
            )
        if parts := [each for each in evaluation.parts if each.scores[0].target == target]:
            yield ""
            yield from _parts(by or "", [(part.label, part.scores) for part in parts], level)
    if left_out := evaluation.rows_without_target:
        yield f"{counted(left_out, 'row')} left out for having no target, weight or exposure."
    if new := evaluation.rows_of_new_classes:
        yield f"{counted(new, 'row')} of a class that the model does not know counted as misses."


def _parts(by: str, parts: Sequence[tuple[str, Sequence[Score]]], level: str) -> list[str]:
    name = parts[0][1][0].measures[0].name
    rows = [
        (
            label,
            _label(each),
            f"{each.rows:,}",
            _value(each, name),
            figure(each.measures[0].baseline),
            figure(each.bias),
            _share(each.coverage),
        )
        for label, scores in parts
        for each in scores
    ]
    return table([(by, "model", "rows", name, "guessing", "bias", f"within {level}"), *rows], "  ")


def _label(score: Score) -> str:
    return f"{score.name}@{score.version}"


def _value(score: Score, measure: str) -> str:
    return figure(next((each.value for each in score.measures if each.name == measure), None))


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _drift(found: Drift) -> Iterator[str]:
    model = f"{found.name}, version {found.version}"
    if not found.rows:
        yield f"{model}: no rows were served since it took over, or since the daemon started."
        return
    alarms = sum(each.alarm for each in found.columns)
    finding = f"{counted(alarms, 'column')} drifted" if alarms else "no drift"
    yield f"{model}: {finding} in about the last {counted(found.rows, 'row')}"
    ranked = sorted(found.columns, key=lambda each: (not each.alarm, -each.distance))
    rows = [
        (
            f"predicted {each.name}" if each.is_prediction else each.name,
            f"{each.distance:.2f}",
            each.part,
            _share(each.training_share),
            _share(each.recent_share),
            "DRIFTED" * each.alarm,
        )
        for each in ranked[: alarms + _QUIET_COLUMNS]
    ]
    yield from table(
        [("column", "distance", "most changed", "in training", "lately", ""), *rows], "  "
    )
    if rest := len(ranked) - len(rows):
        yield f"  and {rest:,} more that have changed less"
    yield (
        f"Since the daemon started, {found.unfamiliar_rows:,} of {found.served_rows:,} rows "
        "lay outside the training range or held an unseen category."
    )
