"""What each formula lane does next, and when the lanes have done enough.

Sketches suit many inputs and many rows. The search for a law suits few of both, or a formula that
is close already. Errors are shares of the target's spread.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flashctl.errors import InvalidInput
from flashd.laws.noise import Noise
from flashd.learners.formulas.lane import FormulaLane
from flashd.learners.formulas.laws import LawState
from flashd.staging.job_data import JobData

FEW_INPUTS = 3  # among which shapes alone find a law

_SMOOTH = 0.25  # below this the table may well hide a law
_CLOSE = 0.1  # below this a formula may be a few changes from it
_WINNING, _LEVEL = 1.5, 1.02  # a formula within these of a smooth, or of any, chain is a rival
_OUTDONE = 1.1  # the lane in logs gives them up if it is this far behind the other,
_PATIENCE = 4  # after so many instances. From then on, too, all lanes take the leader's noise
_LAWLIKE_EVERY = 3  # instances, a smooth table's lane sketches as for an exact law

_LEAST_STEPS, _USUAL_STEPS = 2, 12
# A lane that is no rival works only every so many turns, if it gains nothing or classes are many.
_SITTING_OUT, _MANY_CLASSES = 3, 4
_WINNING_STEPS = 3  # times as many, for a lane that may be close to a law
_THOROUGH_LAW_STEPS, _LAW_STEPS = 4, 2
_LAW_PATIENCE = 16  # steps without progress, unless the search is thorough
_SHARED_LAWS = 8
_SECONDS_FOR_BOTH = 1.0  # in a shorter budget, even the first formulas would crowd out the chains

_LEAST_INSTANCES = 12  # in a lane, before the progress of its sketches is judged
_LEAST_GAIN = 0.01
_NATS_OF_SEARCH = 40  # what twice the search gains on few rows by fitting them more closely


class Director:
    def __init__(
        self,
        data: JobData,
        observations: float,
        spans_decades: bool,
        has_many_rows: bool,
        is_mature: bool,
        opening: int,
    ) -> None:
        """A lane has `opening` turns while the first chains are young."""
        self._is_mature, self._opening = is_mature, opening
        self._least_gain = max(_LEAST_GAIN, _NATS_OF_SEARCH / observations)
        self._data, self._spans_decades, self._has_many_rows = data, spans_decades, has_many_rows
        self._has_few_inputs = data.feature_count <= FEW_INPUTS
        self._has_form = data.options.form is not None
        is_simple = data.splits.learns_from_all or self._has_few_inputs
        self._expects_a_law = is_simple or self._has_form or spans_decades
        self.lanes = 2 if data.loss.is_squared else 1  # working targets have no logs

    def first_lanes(self, noises: Sequence[Noise], has_seeds: bool) -> tuple[FormulaLane, ...]:
        """One starts in logs, and from noise that grows with the target, if that is plausible."""
        data, sizes = self._data, np.abs(self._data.sample.target)
        has_one_sign = data.target.low > 0 or data.target.high < 0
        may_grow = len(noises) > 1 and has_one_sign and sizes.max() > 2 * sizes.min()
        laws = LawState(
            noises[bool(may_grow and (data.splits.learns_from_all or self._spans_decades))]
        )
        in_logs = data.options.allows("mul", "div", "exp", "log")
        lanes = (FormulaLane(in_logs, laws=laws), FormulaLane(False))[-self.lanes :]
        is_hurried = (data.options.time_budget or np.inf) < _SECONDS_FOR_BOTH
        if is_hurried and not (has_seeds or self._expects_a_law):
            return lanes
        return tuple(self._divided(lane, _LEAST_STEPS, is_close=False) for lane in lanes)

    def directed(
        self, lane: FormulaLane, lanes: Sequence[FormulaLane], chain_error: float, more_steps: float
    ) -> FormulaLane:
        """`more_steps` would make its instance as long as a chain's."""
        lane = _informed(lane, lanes)
        if self._has_form and not lane.laws.is_searching:
            _check_form((lane, *lanes))
        error = min(each.validation_error for each in (lane, *lanes))
        age, is_smooth = len(lane.errors), min(chain_error, error) < _SMOOTH
        winning = is_smooth and age > 1 and error < _WINNING * chain_error
        behind = age >= _PATIENCE and lane.validation_error > _OUTDONE * error
        if lane.logarithmic and behind and not (winning or self._spans_decades):
            lane = replace(lane, logarithmic=False, sketches=())
        steps = int(min(2 * (lane.turns + 1), _USUAL_STEPS) + more_steps)
        is_rival = error < _LEVEL * chain_error or (winning and chain_error < _SMOOTH / 2)
        if self._has_many_rows or not is_rival:
            steps = min(
                steps, max(_LEAST_STEPS, _USUAL_STEPS // 2 * (lane.turns + 1 - self._opening))
            )
        steps *= _WINNING_STEPS if winning and is_rival else 1
        if not is_rival and self._sits_out(lane, min(error, chain_error)):
            return replace(lane, steps=0, law_steps=0)
        lawlike = (
            winning
            or (age <= 1 and self._data.loss.is_squared)
            or (is_smooth and age % _LAWLIKE_EVERY == 0)
        )
        is_close = error < _CLOSE or (is_smooth and error < _LEVEL * chain_error)
        return self._divided(replace(lane, lawlike=lawlike), steps, is_close)

    def still_searching(self, lanes: Sequence[FormulaLane], found_something: bool) -> bool:
        """While a law may yet turn up, or the sketches truly gain on the training rows."""
        is_searching = any(lane.law_steps and lane.laws.is_searching for lane in lanes)
        if self._data.splits.learns_from_all or self._has_form:
            return is_searching
        is_searching &= not self._is_mature  # the earlier search has had its patience
        leader = min(lanes, key=lambda lane: lane.validation_error)
        return is_searching or (found_something and self._gains(leader))

    def may_shorten(self, lanes: Sequence[FormulaLane]) -> bool:
        """Whether a model that is all but exact may yet give way to a plainer or a truer one."""
        searches = [lane.laws.is_searching for lane in lanes if lane.law_steps]
        return not any(lane.errors for lane in lanes) or (bool(searches) and all(searches))

    def _gains(self, lane: FormulaLane) -> bool:
        """In the later half of its instances, or it is too young to tell."""
        age = len(lane.errors)
        is_young = age < 2 or (lane.turns < _LEAST_INSTANCES and not self._is_mature)
        return is_young or lane.errors[-1] < (1 - self._least_gain) * lane.errors[age // 2 - 1]

    def _sits_out(self, lane: FormulaLane, least_error: float) -> bool:
        """Of a lane that is no rival. An accurate model comes first, unless a law is likely."""
        is_off_duty = bool((lane.turns + 1) % _SITTING_OUT)
        if self._data.classes > _MANY_CLASSES:
            return is_off_duty
        if self._expects_a_law or least_error < _SMOOTH / 2:
            return False
        return lane.turns < self._opening or (is_off_duty and not self._gains(lane))

    def _divided(self, lane: FormulaLane, steps: int, is_close: bool) -> FormulaLane:
        """With its steps of sketching, and those of the search for a law."""
        is_small, is_hopeful = self._data.splits.learns_from_all, self._has_few_inputs or is_close
        if self._has_form or (is_small and is_hopeful):
            sketches = not self._has_form and self._data.feature_count > 1
            steps = _LEAST_STEPS if self._has_few_inputs else steps
            return replace(lane, steps=steps * sketches, law_steps=_THOROUGH_LAW_STEPS)
        goes_on = (is_small or is_hopeful) and lane.laws.stalled < _LAW_PATIENCE
        is_due = is_small or bool(lane.errors)  # a large table's first model should come soon
        return replace(lane, steps=steps, law_steps=_LAW_STEPS * (goes_on and is_due))


def _check_form(lanes: Sequence[FormulaLane]) -> None:
    if not any(each.laws.pool for each in lanes):
        raise InvalidInput(
            "cannot use the form: no constants were found that define it on every row"
        )


def _informed(lane: FormulaLane, lanes: Sequence[FormulaLane]) -> FormulaLane:
    """With the best laws of the lane that leads, and with its kind of noise once that is clear."""
    leader, laws = min([lane, *lanes], key=lambda each: each.nats), lane.laws
    if leader is not lane:
        own = {each.guess.key for each in laws.pool if each.guess.shapes}
        guesses = (each.guess for each in leader.laws.pool[:_SHARED_LAWS])
        laws = replace(laws, arrivals=tuple(each for each in guesses if each.key not in own))
    if leader.noise != laws.noise and len(lane.errors) >= _PATIENCE:
        laws = laws.under(leader.noise)
    return replace(lane, laws=laws)
