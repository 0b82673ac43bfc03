"""What a search learns about its table before it starts.

Its progress refers to inputs by number, so the plan is stored with it and never learnt again.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from flashctl.table import Table
from flashd.data.columns import chunks, find
from flashd.data.encoding import Encoding
from flashd.data.features import Calendar
from flashd.data.numbering import Numbering, numberings
from flashd.data.splits import Splits, numbers
from flashd.losses.chosen import ChosenLoss
from flashd.programs.monotone import DOWN, UP
from flashd.programs.parse import parse_formula
from flashd.programs.program import Program, Programs
from flashd.staging import views
from flashd.staging.constraints import constrained_columns
from flashd.staging.forecast.structure import learn_trend, without_first_cycles
from flashd.staging.forecast.trend import Trend
from flashd.staging.forms import form_encoding
from flashd.staging.options import TrainingOptions
from flashd.staging.rows import Rows, RowSource, Weighing
from flashd.staging.screening import screened
from flashd.staging.target import Target, learn_target

SAMPLE_ROWS = 16_384  # for statistics, thresholds and formulas
RANGE_ROWS = 2**18  # for the features' ranges, since a sample misses rare values
TARGET_ROWS = 2**20  # for the target's mean and range
_CLASS_ROWS = 2**16  # for the share of each of several classes, from which it starts


@dataclass(frozen=True)
class Plan:
    encoding: Encoding
    target: Target
    usual_weight: float  # as `Weighing` has it
    block_bytes: int  # the rows of a block must not change with the machine's memory
    natural: Programs  # the features as formulas see them
    from_natural: Programs  # the way back
    standard: Programs  # the inputs of chains
    box: np.ndarray  # each feature's least value, then each one's greatest
    numberings: tuple[Numbering, ...] = ()  # of the columns whose levels chains may give effects
    trend: Trend | None = None  # of a forecast
    loss: ChosenLoss = field(default_factory=ChosenLoss)


def learn_encoding(
    table: Table,
    options: TrainingOptions,
    splits: Splits,
    fold_key: tuple[str, ...],
    forecasts: bool,
) -> Encoding:
    if options.form is not None:
        return form_encoding(table, options, splits.train)
    encoding = Encoding.learn(
        table,
        splits.train,
        target=options.target,
        weight=options.weight,
        ignored=options.not_inputs,
        fold_key=fold_key,
    )
    if options.preset != "auto":
        return encoding
    encoding = _without_barred_features(encoding, table, options)
    source = RowSource(
        table, encoding, options.target, Weighing.learn(table, options, splits.train[:SAMPLE_ROWS])
    )
    if forecasts and options.split_by is not None:
        source = source.encoded_by(
            encoding := without_first_cycles(source, options.split_by, splits)
        )
    return screened(source, splits.train, known_formulas(options, encoding))


def learn_plan(
    table: Table,
    options: TrainingOptions,
    splits: Splits,
    encoding: Encoding,
    block_bytes: int,
    forecasts: bool = False,
) -> Plan:
    many = splits.train[:TARGET_ROWS]
    source = RowSource(
        table, encoding, options.target, weighing := Weighing.learn(table, options, many)
    )
    rows = source.rows(splits.train[: source.affordable(SAMPLE_ROWS)], training=True)
    (target, loss), sample = _target(source, splits, options, rows), rows.features
    natural, from_natural = map(Programs.of, views.natural_inputs(sample))
    standard, numbered, trend = [], [], None
    if options.preset == "auto" and len(sample):
        ends = _extremes(source, splits.train[sample.shape[1] : RANGE_ROWS])
        sample = np.hstack([*ends, sample])
    if options.preset == "auto" and len(sample) and options.form is None:
        standard = views.standard_inputs(sample, options.allows("log"))
        numbered = numberings(
            table,
            encoding,
            splits.train,
            options.target,
            [*_time_columns(table, options), *constrained_columns(table, options)],
        )
        if forecasts:
            trend, waves = learn_trend(source, options, splits, standard)
            standard += waves
        standard += views.known_inputs(known_formulas(options, encoding), sample)
    inputs = (
        natural,
        from_natural,
        Programs.of(standard),
        np.append(sample.min(axis=1), sample.max(axis=1)),
    )
    return Plan(
        encoding, target, weighing.usual, block_bytes, *inputs, tuple(numbered), trend, loss
    )


def plan_for_class(
    plan: Plan, source: RowSource, splits: Splits, options: TrainingOptions, sample: Rows
) -> Plan:
    """All the classes of a target have the same features and inputs."""
    target, loss = _target(
        source, replace(splits, train=splits.train[:_CLASS_ROWS]), options, sample
    )
    return replace(plan, target=target, loss=loss)


def _target(
    source: RowSource, splits: Splits, options: TrainingOptions, sample: Rows
) -> tuple[Target, ChosenLoss]:
    table, weighing, many = source.table, source.weighing, splits.train[:TARGET_ROWS]
    weights = weighing.of(table, many) if weighing.column else None
    totals = targets = numbers(table, options.target, many)
    if options.exposure:
        totals = targets * numbers(table, options.exposure, many)
    are_counts = options.loss == "poisson" and np.allclose(totals, totals.round(), atol=1e-9)
    unit = (weighing.usual if options.exposure else 1.0) if are_counts else None
    target, loss = learn_target(targets, weights, options, unit, sample)
    never_negative = target.never_negative and not _has_negative(table, options.target, splits)
    return target._replace(never_negative=never_negative), loss


def _without_barred_features(
    encoding: Encoding, table: Table, options: TrainingOptions
) -> Encoding:
    """An exposure only multiplies the prediction, and a calendar's parts rise and fall in turn."""
    constrained = constrained_columns(table, options)
    exposure = options.exposure and find(table, options.exposure).name
    features = tuple(
        each
        for each in encoding.features
        if each.column != exposure
        and not (isinstance(each, Calendar) and each.column in constrained)
    )
    kinds, words = dict(encoding.schema), {UP: "increasing", DOWN: "decreasing"}
    notes = {name: f"{kinds[name]}, {words[way]}" for name, way in constrained.items()}
    notes |= {exposure: "exposure"} if exposure else {}
    return replace(encoding, features=features, notes=tuple((dict(encoding.notes) | notes).items()))


def known_formulas(options: TrainingOptions, encoding: Encoding) -> list[Program]:
    names = [feature.name for feature in encoding.features]
    defined = list(options.defined(bare=False).values())
    return [parse_formula(text, names, defined) for text in options.start_from]


def _has_negative(table: Table, target: str, splits: Splits) -> bool:
    """Among the training and validation rows. Reading the column in order mostly settles it."""
    if not any((numbers(table, target, chunk) < 0).any() for chunk in chunks(table.rows)):
        return False
    parts = (rows[at] for rows in (splits.train, splits.validation) for at in chunks(len(rows)))
    return any(numbers(table, target, part).min() < 0 for part in parts)


def _time_columns(table: Table, options: TrainingOptions) -> list[str]:
    return [] if options.split_by is None else [find(table, options.split_by).name]


def _extremes(source: RowSource, rows: np.ndarray) -> list[np.ndarray]:
    """[feature, (least, greatest)] over those rows, in a list that is empty if they are."""
    parts = (part.features for part in source.chunks(np.sort(rows), training=True))
    ends = np.array([(part.min(axis=1), part.max(axis=1)) for part in parts])
    return [np.column_stack([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])] if len(ends) else []
