"""How much of the host's memory this process may use."""

import resource
from contextlib import suppress
from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")


def host_memory_limit() -> int:
    """The least of the machine's memory, the process's own limits and its cgroups' limits."""
    limits = [psutil.virtual_memory().total, *_cgroup_limits()]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_DATA, resource.RLIMIT_AS)]
    return min(limit for limit in limits if limit > 0)  # RLIM_INFINITY is -1


def _cgroup_limits() -> list[int]:
    files = [_CGROUPS / "memory.max", _CGROUPS / "memory/memory.limit_in_bytes"]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text(encoding="utf-8").splitlines():
            _, controllers, path = line.split(":", 2)
            name = "memory.limit_in_bytes" if controllers else "memory.max"  # version 1 or 2
            group = Path(path.lstrip("/"))
            files += [_CGROUPS / controllers / each / name for each in (group, *group.parents)]
    limits = []
    for file in files:
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(file.read_text(encoding="utf-8")))
    return limits
