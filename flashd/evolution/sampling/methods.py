"""The sampling methods, by the names that users give."""

from flashd.evolution.sampling.base import Sampling
from flashd.evolution.sampling.dss import Dss
from flashd.evolution.sampling.hierarchical import BalancedBlock, Hierarchical
from flashd.evolution.sampling.hss import Hss
from flashd.evolution.sampling.interleaved import Interleaved, RandomInterleaved
from flashd.evolution.sampling.resampling import Bagging, Boosting
from flashd.evolution.sampling.rss import Rss
from flashd.evolution.sampling.sems import Sems

METHODS: dict[str, type[Sampling]] = {
    "none": Sampling,
    "sems": Sems,
    "interleaved": Interleaved,
    "random-interleaved": RandomInterleaved,
    "rss": Rss,
    "dss": Dss,
    "hss": Hss,
    "hierarchical": Hierarchical,
    "balanced-block": BalancedBlock,
    "bagging": Bagging,
    "boosting": Boosting,
}
