"""Runs instances on the workers of a Ray cluster. Importing this package does not import Ray."""

import re
from importlib.util import find_spec

from flashctl.errors import InvalidInput, WrongState
from flashd.backends.devices import Devices
from flashd.training.hardware import Hardware


def open_hardware(
    device: str, threads: int | None, cluster: str | None, serving: bool = False
) -> Hardware:
    """This machine, or the cluster at that address. Blocks until one of its workers answers."""
    if cluster is None:
        return Hardware(Devices(device, threads, serving))
    # Ray takes other forms too, which would start a cluster or send all work through a proxy.
    match = re.fullmatch(r"auto|([\w.-]+|\[[\w:.%]+\]):(\d{1,5})", str(cluster))
    if not match or int(match[2] or 0) >= 2**16:
        raise InvalidInput(
            f"a cluster's address is auto or HOST:PORT, such as 10.0.0.1:6379, not {cluster!r:.100}"
        )
    if find_spec("ray") is None:
        raise WrongState("a cluster needs Ray, which is not installed; the `cluster` extra adds it")
    from flashd.cluster.hardware import Cluster

    # It is the workers that must have GPUs.
    return Cluster(
        Devices("auto" if device == "gpu" else device, threads, serving), cluster, device
    )
