"""`flashctl daemon`, and the connection that every other command uses."""

import os
from argparse import Namespace
from collections.abc import Iterator, Sequence

from flashctl import local
from flashctl.address import home, socket_address
from flashctl.cli.terminal import megabytes, show, table, tell
from flashctl.client import Client
from flashctl.errors import InvalidInput, Unavailable
from flashctl.results import Daemon, Device


def connect(args: Namespace) -> Client:
    if not _address(args):
        local.ensure(tell)
    return Client(args.address, ca_cert=args.ca_cert)


def start(args: Namespace) -> None:
    if local.is_running() and not args.flashd_options:
        tell("The daemon is already running.")
        with Client(socket_address(home())) as client:
            daemon = client.daemon()
    else:
        daemon = local.start(args.flashd_options)
    show(args, daemon, _describe(daemon))


def stop(args: Namespace) -> None:
    if address := _address(args):
        raise InvalidInput(f"only the local daemon can be stopped, and {address} is selected")
    stopped = local.stop()
    show(args, {"stopped": stopped}, ["Stopped." if stopped else "No daemon was running."])


def status(args: Namespace) -> None:
    if not _address(args) and not local.is_running():
        raise Unavailable("no daemon is running; start one with: flashctl daemon start")
    with Client(args.address, ca_cert=args.ca_cert, timeout=10) as client:
        daemon = client.daemon()
    show(args, daemon, _describe(daemon))


def _address(args: Namespace) -> str | None:
    return args.address or os.environ.get("FLASHD_ADDRESS")


def _describe(daemon: Daemon) -> Iterator[str]:
    facts = {
        "Device": daemon.device,
        "Listening on": daemon.listen,
        "HTTP on": daemon.http,
        "Metrics on": daemon.metrics,
        "Jobs": f"{daemon.running_jobs} running, {daemon.queued_jobs} queued",
        "Busy with": daemon.activity,
    }
    yield f"flashd {daemon.version} is running (pid {daemon.pid}, {daemon.uptime_seconds:,.0f} s)"
    yield from table([fact for fact in facts.items() if fact[1]], "  ")
    yield from _loads("device", daemon.devices)
    yield from _loads("worker", daemon.workers)


def _loads(heading: str, devices: Sequence[Device]) -> Iterator[str]:
    rows = [
        (
            f"{device.name} {device.model}",
            f"{megabytes(device.memory_used)} of {megabytes(device.memory_total)}",
            device.running,
            ", ".join(device.resident) or "-",
            device.fault or "-",
        )
        for device in devices
    ]
    if rows:
        yield ""
        yield from table([(heading, "memory", "load", "resident datasets", "fault"), *rows], "  ")
