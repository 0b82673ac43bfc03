"""A real Ray cluster on this machine, sealed off from every network, for benchmarks and tests."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import platformdirs
import psutil

HOST = "192.0.2.1"  # on the namespace's loopback, and its host name too, so that none is looked up
ADDRESS = f"{HOST}:6379"

# With a network that is only loopback, and process ids of its own, so that all end with the first.
_UNSHARE = ("unshare", "--map-root-user", "--net", "--uts", "--pid", "--mount-proc", "--kill-child")
_WITH_LOOPBACK = f'ip link set lo up && ip address add {HOST} dev lo && hostname {HOST} && "$@"'
_ISOLATED = (*_UNSHARE, "sh", "-c", _WITH_LOOPBACK, "sh")


def why_not_isolated():
    """Empty if `isolated` works here."""
    if not (shutil.which("unshare") and shutil.which("ip")):
        return "a network namespace needs unshare and ip, from util-linux and iproute2"
    tried = subprocess.run([*_ISOLATED, "true"], capture_output=True, text=True)
    return f"a network namespace cannot be made: {tried.stderr.strip()}" if tried.returncode else ""


def isolated(command, **settings):
    """Runs a command in namespaces of its own, with the settings that keep Ray to itself."""
    with tempfile.TemporaryDirectory(prefix="ray") as home:  # short, since it holds sockets
        # Without this file Ray's head asks cloud metadata addresses, even if it reports no usage.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        env = {name: value for name, value in os.environ.items() if not _leads_out(name)}
        env |= {
            "HOME": home,
            "XDG_CACHE_HOME": platformdirs.user_cache_dir(),
            "TMPDIR": home,
            "RAY_TMPDIR": home,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_health_check_period_ms": "500",  # so that a killed node is soon known to be dead
        }
        return subprocess.run([*_ISOLATED, *map(str, command)], env=env, **settings)


def is_isolated():
    has_loopback_only = not any(
        stats.isup for name, stats in psutil.net_if_stats().items() if name != "lo"
    )
    return has_loopback_only and Path.home() == Path(os.environ.get("RAY_TMPDIR", ""))


def _leads_out(variable):
    return variable.startswith("RAY_") or variable.lower().endswith("_proxy")


class Node:
    """One `ray start`, in the foreground. The head offers no cores."""

    def __init__(self, cores=0, gpus=0, head=False, env=None):
        assert is_isolated(), "Ray is started only under `isolated`"
        role = ["--head", "--include-dashboard=false"] if head else [f"--address={ADDRESS}"]
        command = [
            *(sys.executable, "-m", "ray.scripts.scripts", "start", "--block", *role),
            *(f"--node-ip-address={HOST}", f"--num-cpus={cores}", f"--num-gpus={gpus}"),
            *("--disable-usage-stats", f"--object-store-memory={2**30}"),
            *("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"),
        ]
        self._log = tempfile.NamedTemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            command,
            env={**os.environ, "PYTHONUNBUFFERED": "1", **(env or {})},
            stdout=self._log,
            stderr=subprocess.STDOUT,
        )
        self._wait()  # nodes that start together pick the same names for their sockets

    def _wait(self):
        deadline = time.monotonic() + 120
        while "Ray runtime started" not in (said := Path(self._log.name).read_text()):
            assert self.process.poll() is None, said
            assert time.monotonic() < deadline, said
            time.sleep(0.1)

    def workers(self):
        """The processes of Flash's workers on this node."""
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [child] if "".join(child.cmdline()).startswith("ray::Worker") else []
        return found

    def kill(self):
        """As a power cut would."""
        with suppress(psutil.NoSuchProcess):
            first = psutil.Process(self.process.pid)
            for process in (first, *first.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()
