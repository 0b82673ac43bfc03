"""Where a cluster's workers go: one to a GPU, or a few to a node's cores."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from flashctl import limits
from flashd.backends.devices import SLOTS_PER_GPU
from flashd.learners.width import WIDTH_A_CHAIN
from flashd.training.hardware import GPU_WIDTH

# A worker's threads share its blocks, which favours many, and its GIL, which favours few.
_MOST_THREADS = 16


class Place(NamedTuple):
    name: str
    node: str  # Ray's id
    has_gpu: bool
    threads: int

    @property
    def slots(self) -> int:
        return SLOTS_PER_GPU if self.has_gpu else self.threads


def places_on(nodes: Iterable[dict[str, Any]], on_gpus: bool) -> Iterator[Place]:
    """`nodes` are as `ray.nodes` gives them."""
    for node in nodes:
        if not node["Alive"]:
            continue
        cores, gpus = (int(node["Resources"].get(kind, 0)) for kind in ("CPU", "GPU"))
        workers = gpus if on_gpus else -(-cores // _MOST_THREADS)
        for number in range(workers):
            name = f"{node['NodeManagerAddress']}/{node['NodeID'][:6]}/{number}"
            threads = len(range(number, cores, workers))
            yield Place(name, node["NodeID"], on_gpus, max(1, threads))


def width_for(places: Iterable[Place]) -> int:
    """Enough for a chain on each worker, which its cores share, and for two on each GPU."""
    places = list(places)
    needed = sum(
        max(each.threads * (not each.has_gpu), WIDTH_A_CHAIN * (1 + each.has_gpu))
        for each in places
    )
    return min(max(needed, GPU_WIDTH if any(each.has_gpu for each in places) else 1), limits.WIDTH)
