"""A lane that starts with the chain of an earlier search."""

from dataclasses import replace

import numpy as np

from flashctl.table import Column, Kind
from flashd.data.features import TextEffect
from flashd.data.numbering import Numbering, as_feature
from flashd.learners.chains.lane import ChainLane
from flashd.learners.chains.levels import OFFSET, LevelEffect
from flashd.programs.primitives import VARIABLE
from flashd.staging.legacy import LOST
from flashd.staging.plan import Plan


def heir_of(
    old: ChainLane, fresh: ChainLane, earlier: Plan, plan: Plan, inputs: np.ndarray
) -> ChainLane:
    """`inputs` are the new places of the earlier ones. A term that reads a lost one is dropped."""
    best = old.champion or old.latest
    chain = best.chain if best else old.chain
    if not chain.terms.number:
        return fresh
    programs = chain.terms.programs.renumbered(inputs)
    is_lost = (programs.ops == VARIABLE) & (programs.args == LOST)
    kept = np.flatnonzero(np.diff(np.append(0, is_lost.cumsum())[programs.starts]) == 0)
    columns = {each.column: at for at, each in enumerate(plan.numberings)}
    effects = []
    for column, input, values in chain.effects:
        numbering = earlier.numberings[column]
        if numbering.column in columns and (input == OFFSET or inputs[input] != LOST):
            place = columns[numbering.column]
            by_level = _by_level(as_feature(numbering, "", values), plan.numberings[place])
            effects.append(
                LevelEffect(place, input if input == OFFSET else int(inputs[input]), by_level)
            )
    heir = replace(
        chain,
        link=replace(fresh.chain.link, name=chain.link.name),
        ridge=fresh.chain.ridge,
        terms=chain.terms._replace(programs=programs).take(kept),
        coefficients=chain.coefficients[np.append(kept, -1)],
        effects=tuple(effects) if old.chain.effects else (),
    )
    return replace(
        fresh,
        chain=heir,
        most_terms=max(old.most_terms, fresh.most_terms),
        promising=tuple((each.column, each.input) for each in effects),
        is_heir=True,
    )


def _by_level(effect: Numbering, numbering: Numbering) -> np.ndarray:
    if isinstance(numbering, TextEffect):
        texts = list(numbering.effects)
        return effect.encode(Column("", Kind.TEXT, np.arange(-1, len(texts)), texts))
    return effect.encode(Column("", Kind.NUMBER, np.array(numbering.codes)))
