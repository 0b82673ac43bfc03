"""What is learnt of one target, and the table and options that put it to a search in numbers."""

from dataclasses import dataclass, replace

import numpy as np

from flashctl.errors import InvalidInput
from flashctl.table import Kind, Table
from flashd.data.classes import Class, classes_of, is_yes_or_no, numbered
from flashd.data.columns import RowIndex, chunks, find
from flashd.data.derived import with_derived
from flashd.data.splits import numbers, numeric, refuse
from flashd.losses.named import NAMED
from flashd.losses.own import own_domain
from flashd.staging.options import TrainingOptions


@dataclass(frozen=True)
class Goal:
    target: str
    loss: str = "squared"
    classes: tuple[Class, ...] = ()

    @staticmethod
    def of(table: Table, options: TrainingOptions, target: str) -> Goal:
        column = find(table, target)
        if options.classify or column.kind == Kind.TEXT:
            classes = classes_of(column, options.classify)
            options.check_classes(target, len(classes))
            return Goal(target, "logistic", classes)
        numeric(table, target, "target")
        if loss := options.named_loss:
            return Goal(target, loss)
        # A form or error bars speak of the number itself.
        is_free = options.preset == "auto" and not (options.form or options.sigma)
        return Goal(target, "logistic" if is_free and is_yes_or_no(column) else "squared")

    def on(self, table: Table) -> Goal:
        """For a table that may hold further classes."""
        if not self.classes:
            return self
        return replace(self, classes=classes_of(find(table, self.target), True, self.classes))

    def posed(self, table: Table, options: TrainingOptions) -> tuple[Table, TrainingOptions]:
        """With one target. Classes are numbered, and with an exposure the target is a rate."""
        others = (each for each in options.targets if each != self.target)
        options = replace(
            options,
            target=self.target,
            more_targets=(),
            loss=self.loss,
            exclude=(*options.exclude, *others),
        )
        column = find(table, self.target)
        if self.classes:
            return with_derived(table, column.name, numbered(column, self.classes)), options
        if options.exposure:
            table, options = _as_rates(table, options)
        if self.loss != "squared":
            self._check_targets(table, options)
        return table, options

    def _check_targets(self, table: Table, options: TrainingOptions) -> None:
        words, holds = NAMED[self.loss].domain if self.loss in NAMED else own_domain(self.loss)
        problem = (
            f"the {self.loss[:60]} loss needs a target that is {words}, and {self.target!r} is not"
        )
        for chunk in chunks(table.rows):
            cells = numbers(table, self.target, chunk)
            is_bad = ~(holds(cells) | np.isnan(cells))
            if options.exposure:  # A row without any is left out.
                is_bad &= numbers(table, options.exposure, chunk) > 0
            refuse(is_bad, chunk, problem)


def _as_rates(table: Table, options: TrainingOptions) -> tuple[Table, TrainingOptions]:
    """Each weighs as much as its exposure, which gives the likelihood of the counts."""
    name, weight = str(options.exposure), options.weight
    exposure, target = numeric(table, name, "exposure"), find(table, options.target)
    if exposure.name in {find(table, each).name for each in (target.name, options.group) if each}:
        raise InvalidInput(f"the exposure {name!r} cannot be the target or the group too")
    if weight is not None:
        numeric(table, weight, "weight")
    for chunk in chunks(table.rows):
        spans, counts = exposure.values[chunk], target.values[chunk]
        is_bad = ~np.isnan(counts) & ~(np.isfinite(spans) & (spans >= 0))
        refuse(is_bad, chunk, f"the exposure {name!r} is missing, negative or infinite")
        refuse(
            (spans == 0) & (counts > 0), chunk, f"the exposure {name!r} is 0 but the target is not"
        )

    def rates(rows: RowIndex) -> np.ndarray:
        spans = numbers(table, name, rows)
        return target.values[rows] / np.where(spans > 0, spans, 1)

    def weights(rows: RowIndex) -> np.ndarray:
        return numbers(table, name, rows) * (1 if weight is None else numbers(table, weight, rows))

    product = f"{weight or 'weight'} times {name}"
    while product in table.names:
        product += "_"
    posed = with_derived(with_derived(table, target.name, rates), product, weights)
    # The exposure is no input in any case, but a prediction must read it.
    others = (*options.exclude, *filter(None, [weight]))
    exclude = tuple(each for each in others if find(table, each).name != exposure.name)
    return posed, replace(options, weight=product, exclude=exclude)


def of_class(table: Table, target: str, number: int) -> Table:
    """A posed table, with 1 as the target of that class's rows and 0 as the others'."""
    column = find(table, target)
    return with_derived(table, column.name, lambda rows: (column.values[rows] == number) * 1.0)
