"""A job's outputs: one for each target, or for each of three or more classes.

Each has a scheme of its own. They take turns, and their models are served as one.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest

import numpy as np

from flashd.data.classes import class_name
from flashd.fusion.calibration import Calibration, calibration_of
from flashd.losses.link import Link
from flashd.losses.measures import class_measures, log_loss
from flashd.model.joining import joined
from flashd.model.model import chances_of
from flashd.staging.goal import Goal
from flashd.training.gauge import Gauge, Scored
from flashd.training.scheme import Errors, Result, Scheme
from flashd.training.summary import Share
from flashd.training.verdict import Answers


class Outputs:
    def __init__(self, schemes: Sequence[Scheme], goals: Sequence[Goal]) -> None:
        self.schemes, self._classes = schemes, goals[0].classes
        self._targets = tuple(goal.target for goal in goals)
        self.names = self._targets
        if self._classes:
            self.names = tuple(map(class_name, self._classes))[len(self._classes) == 2 :]
        self.searches = [search for scheme in schemes for search in scheme.searches]
        self.owners = [at for at, scheme in enumerate(schemes) for _ in scheme.searches]
        own = ([self.owners.index(at) + turn for turn in s.turns] for at, s in enumerate(schemes))
        # The search of each instance, over and over.
        self.turns = [turn for turns in zip_longest(*own) for turn in turns if turn is not None]
        self.parts: dict[int, Result] = {}  # each scheme's own result, as of the last one in all
        self._stale = set(range(len(schemes)))
        self._latest: Result | None = None

    def result(self, changed: int) -> Result:
        """After an instance of that scheme. Putting many together waits for a round of them."""
        is_due = changed in self._stale or len(self._stale) + 1 >= len(self.schemes)
        self._stale.add(changed)
        if is_due or self._latest is None:
            self._latest = self._refreshed(is_last=False)
        return self._latest

    def last_result(self) -> Result:
        self._stale = set(range(len(self.schemes)))
        return self._refreshed(is_last=True)

    def _refreshed(self, is_last: bool) -> Result:
        stale = sorted(self._stale)
        calls = [partial(self.schemes[at].result, is_last) for at in stale]
        devices = self.searches[0].data.devices
        # Instances have ended before the last one, which leaves the cores to it.
        results = devices.side_by_side(calls) if is_last else [call() for call in calls]
        self.parts |= zip(stale, results, strict=True)
        self._stale.clear()
        parts = list(self.parts.values())
        model = joined([each.model for each in parts], self.names)
        result = parts[0]._replace(
            model=replace(model, targets=self._targets, classes=self._classes)
        )
        if len(self._classes) == 2:
            both = (_of_each_class([each], lambda scores: scores) for each in result.answers)
            result = result._replace(answers=tuple(both))
        if len(parts) == 1:
            return result
        result = result._replace(
            validation=_pooled([each.validation for each in parts]),
            test=_pooled([each.test for each in parts]),
            weights=_mean_shares([each.weights for each in parts]),
            importances=_mean_shares([each.importances for each in parts]),
            measures=(),
            notes=tuple(note for each in parts for note in each.notes),
            answers=tuple(answers for each in parts for answers in each.answers),
        )
        return self._of_classes(result, parts, is_last) if self._classes else result

    def _of_classes(self, result: Result, parts: Sequence[Result], is_last: bool) -> Result:
        """Each class was learnt against the rest, and now they are calibrated together."""
        gauge, searches = Gauge(self.searches[0].data), self.searches
        shares = chances_of(np.array([[each.data.target.centre] for each in searches]))[:, 0]

        def gathered(scored: Sequence[Scored]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            classes = np.argmax([each.rows.target for each in scored], axis=0)
            return np.array(list(map(gauge.scores, scored))), classes, scored[0].rows.weights

        validation, shown = (
            gathered(each) for each in zip(*(p.scored for p in parts), strict=True)
        )
        is_held_out = not searches[0].data.splits.is_whole
        calibration = calibration_of(*validation) if is_held_out else Calibration.none(len(parts))

        def errors(scores: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> Errors:
            chances = chances_of(calibration.applied(scores))
            misses = np.mean((chances - (classes == np.arange(len(parts))[:, None])) ** 2, axis=0)
            return Errors(
                float(np.sqrt(np.average(misses, weights=weights))),
                log_loss(chances, classes, weights),
            )

        chances = chances_of(calibration.applied(shown[0]))
        answers = (_of_each_class(result.answers, calibration.applied),) if is_last else ()
        return result._replace(
            model=replace(result.model, outputs=calibration.of_outputs(result.model)),
            validation=errors(*validation),
            test=result.test if result.test.rmse is None else errors(*shown),
            measures=class_measures(chances, *shown[1:], shares) if is_last else (),
            answers=answers,
        )


def _of_each_class(
    own: Sequence[Answers], calibrated: Callable[[np.ndarray], np.ndarray]
) -> Answers:
    """From those of each output, against the rest."""
    lines = [each.linear for each in own if each.linear is not None]
    return own[0]._replace(
        values=chances_of(calibrated(Link.LOGIT.scores(np.array([each.values for each in own])))).T,
        linear=chances_of(Link.LOGIT.scores(np.array(lines))).T if len(lines) == len(own) else None,
        first_fair=max(each.first_fair for each in own),
    )


def _pooled(errors: Sequence[Errors]) -> Errors:
    """As if all were of one target."""
    rmses, losses = (
        [each for each in own if each is not None] for own in zip(*errors, strict=True)
    )
    rmse = float(np.hypot.reduce(rmses) / np.sqrt(len(rmses))) if rmses else None
    return Errors(rmse, float(np.mean(losses)) if len(losses) == len(errors) else None)


def _mean_shares(lists: Sequence[Sequence[Share]]) -> tuple[Share, ...]:
    totals: dict[str, float] = {}
    for each in (share for shares in lists for share in shares):
        totals[each.name] = totals.get(each.name, 0.0) + each.share / len(lists)
    return tuple(Share(name, totals[name]) for name in sorted(totals, key=lambda n: -totals[n]))
