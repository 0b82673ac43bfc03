"""What a model of many inputs has learnt: effects, pairs, and a few rows explained."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from flashctl.report.axes import Axis, axis_of
from flashctl.report.charts import COLOURS, Plot, bars, figure_of
from flashctl.report.findings import Findings
from flashctl.results import Cells, Effect, Effects, JobDetails, Pair
from flashctl.words import effect_points, figure, on_scale, value_words

_EFFECTS, _PAIRS, _OUTPUTS, _LEVELS, _REASONS = 8, 4, 4, 12, 8


def effect_figures(effects: Effects) -> Iterator[Element]:
    outputs = list(dict.fromkeys(each.output for each in effects.effects))[:_OUTPUTS]
    for output in outputs:
        own = [each for each in effects.effects if each.output == output and each.strength]
        own, subject = own[: _EFFECTS // min(len(outputs), 2)], on_scale(effects.scale, output)
        # One axis for all, so that their sizes compare.
        up = Axis(
            f"effect on {subject}",
            [0, *(v for each in own if each.values for v in _trimmed(each, each.effects)[1])],
        )
        for each in own:
            title = f"{each.name}, on {output}" if outputs[1:] else each.name
            if each.levels:
                shown = effect_points(each, _LEVELS)
                rest = f" The {_LEVELS} that matter most, of {len(each.levels):,}." * (
                    len(each.levels) > _LEVELS
                )
                yield figure_of(bars(title, shown), f"Each level's effect on {subject}.{rest}")
            else:
                values, curve = _trimmed(each, each.effects)
                plot = Plot(title, axis_of(each.name, each.kind, values, may_log=True), up)
                plot.guide([(values[0], 0), (values[-1], 0)])
                plot.line(zip(values, curve, strict=True))
                plot.dots(zip(values, curve, strict=True))
                yield figure_of(plot.svg, f"The effect {each.direction}.")


def pair_figures(effects: Effects) -> Iterator[Element]:
    firsts = {(each.output, each.name): each for each in effects.effects}
    has_several = len({each.output for each in effects.effects}) > 1
    for pair in sorted(effects.pairs, key=lambda each: -each.strength)[:_PAIRS]:
        title = f"{pair.first} and {pair.second}" + f", on {pair.output}" * has_several
        yield _pair_figure(
            title, pair, firsts[pair.output, pair.first], on_scale(effects.scale, pair.output)
        )


def _pair_figure(title: str, pair: Pair, first: Effect, subject: str) -> Element:
    if first.levels:
        common = np.argsort(-np.array(first.shares), kind="stable")[: _LEVELS // len(pair.lines)]
        shown = [
            (f"{first.levels[at][:13]}, {line.label[:13]}", line.effects[at])
            for at in common
            for line in pair.lines
        ]
        return figure_of(
            bars(title, shown), f"Their joint effect on {subject}, at the most common levels."
        )
    curves = [_trimmed(first, line.effects) for line in pair.lines]
    across = axis_of(first.name, first.kind, curves[0][0], may_log=True)
    plot = Plot(
        title, across, Axis(f"effect on {subject}", (v for _, curve in curves for v in curve))
    )
    for line, curve, colour in zip(pair.lines, curves, COLOURS, strict=False):
        plot.line(zip(*curve, strict=True), colour, line.label)
    return figure_of(
        plot.svg,
        f"A line for each of some values of {pair.second}. "
        "If they acted apart, the lines would be parallel.",
    )


def _trimmed(effect: Effect, curve: Sequence[float]) -> tuple[list[float], list[float]]:
    """Without a lone extreme value, which would squeeze all the others together."""
    kept = [at for at, share in enumerate(effect.shares) if share > 0.002] or range(len(curve))
    return [effect.values[at] for at in kept], [curve[at] for at in kept]


def example_figures(findings: Findings, details: JobDetails) -> Iterator[Element]:
    explanation = findings.explain(findings.table(details.examples))
    cells = {each.name: each for each in details.examples}
    bases = np.ravel(explanation.base)
    rows = explanation.contributions.reshape(len(explanation), len(bases), -1)
    for row, own in enumerate(rows):
        output = int((bases + own.sum(axis=1)).argmax()) if details.classes else len(bases) - 1
        shares, subject = own[output], on_scale(explanation.scale, explanation.outputs[output])
        ranked = [at for at in np.argsort(-np.abs(shares), kind="stable") if shares[at]]
        shown = [
            (
                _cell(cells.get(explanation.columns[at]), explanation.columns[at], row),
                shares.item(at),
            )
            for at in ranked[:_REASONS]
        ]
        if rest := ranked[_REASONS:]:
            shown.append((f"{len(rest):,} others", float(shares[rest].sum())))
        if shown:
            title = f"Why {subject} is {figure(bases[output] + shares.sum(), 4)}"
            yield figure_of(
                bars(title, shown),
                f"A held-out row. These add to the base, which is {figure(bases[output], 4)}.",
            )


def _cell(cells: Cells | None, name: str, row: int) -> str:
    if cells is None:
        return name
    said = cells.texts[row] if cells.texts else value_words(cells.numbers[row], cells.kind)
    return f"{name[:16]} = {said or 'missing'}"
