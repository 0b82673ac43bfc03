"""Where a daemon is, and how a client reaches it safely."""

import hashlib
import ipaddress
import os
import re
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import grpc

from flashctl import limits
from flashctl.errors import FlashError, InvalidInput, Unavailable, WrongState
from flashctl.status import error_of

MESSAGE_OPTIONS = (
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    ("grpc.max_send_message_length", limits.MESSAGE_BYTES),
)
# During a call over TCP the client pings this often, and waits twice as long for each answer.
PING_MILLISECONDS = 15_000
_SOCKET_PATH_BYTES = 100  # the kernel holds 107 on Linux and 103 on macOS


def home() -> Path:
    """The local daemon's state folder."""
    if chosen := os.environ.get("FLASHD_HOME"):
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_state_path

    if os.path.expanduser("~") == "~" and not os.environ.get("XDG_STATE_HOME"):
        raise WrongState("this user has no home: set FLASHD_HOME to a folder for the state")
    return user_state_path("flash").resolve()


def make_state_folder(folder: Path) -> None:
    advice = "set FLASHD_HOME to a folder that can be written"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise WrongState(f"cannot make {folder} ({error.strerror}): {advice}") from None
    if not os.access(folder, os.W_OK):
        raise WrongState(f"cannot write to {folder}: {advice}")


def socket_path(folder: Path) -> Path:
    """In the state folder, unless that makes the path too long for a socket."""
    path = folder / "flashd.sock"
    if len(bytes(path)) <= _SOCKET_PATH_BYTES:
        return path
    short = Path(f"/tmp/flash-{os.getuid()}")
    short.mkdir(mode=0o700, exist_ok=True)
    found = short.lstat()
    if found.st_uid != os.getuid() or found.st_mode != stat.S_IFDIR | 0o700:
        raise WrongState(f"{short} is not your private folder: choose a shorter FLASHD_HOME")
    return short / f"{hashlib.sha256(bytes(folder)).hexdigest()[:24]}.sock"


def socket_address(folder: Path) -> str:
    return f"unix:{quote(str(socket_path(folder)))}"


def is_loopback(address: str) -> bool:
    """Whether HOST:PORT is sure to stay on this machine."""
    host = address.rpartition(":")[0]
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def checked_token(text: str, source: str) -> str:
    if not re.fullmatch(r"[!-~]{1,4096}", token := text.strip()):
        raise InvalidInput(f"{source} must hold one token of printable ASCII, without spaces")
    return token


def read_file(path: str | Path, what: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InvalidInput(f"cannot read the {what} {path}: {error.strerror}") from None


def _ping_options() -> list[tuple[str, int]]:
    """A host that vanishes closes no connection, so only its silence shows that it has gone."""
    return [
        ("grpc.keepalive_time_ms", PING_MILLISECONDS),
        ("grpc.keepalive_timeout_ms", 2 * PING_MILLISECONDS),
        ("grpc.http2.ping_timeout_ms", 2 * PING_MILLISECONDS),
        ("grpc.http2.max_pings_without_data", 0),  # no limit, as `wait` may be quiet for hours
    ]


@dataclass(frozen=True)
class Endpoint:
    address: str
    metadata: tuple[tuple[str, str], ...] = field(repr=False)
    ca_cert: str | Path | None

    @classmethod
    def find(cls, address: str | None, token: str | None, ca_cert: str | Path | None) -> Endpoint:
        address = address or os.environ.get("FLASHD_ADDRESS") or socket_address(home())
        if address.startswith("/"):
            address = f"unix:{quote(address)}"
        token = token or os.environ.get("FLASHD_TOKEN")
        if not token or address.startswith("unix:"):
            return cls(address, (), ca_cert)
        bearer = f"Bearer {checked_token(token, 'FLASHD_TOKEN')}"
        return cls(address, (("authorization", bearer),), ca_cert)

    def open(self, api: Any) -> Any:
        """A channel of `grpc` or `grpc.aio`. Beyond this machine it always uses TLS."""
        unix = self.address.startswith("unix:")
        local = unix or is_loopback(self.address)
        options = [
            *MESSAGE_OPTIONS,
            ("grpc.enable_http_proxy", int(not local)),
            # Without these, one refused connection makes later calls fail for seconds.
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 1000),
            *(() if unix else _ping_options()),
        ]
        if unix or (local and not self.ca_cert):
            return api.insecure_channel(self.address, options)
        roots = read_file(self.ca_cert, "CA certificate") if self.ca_cert else None
        return api.secure_channel(self.address, grpc.ssl_channel_credentials(roots), options)

    def explain(self, error: grpc.RpcError) -> FlashError:
        code, details = error.code(), " ".join((error.details() or "").split())
        if code is grpc.StatusCode.CANCELLED:
            return Unavailable(
                f"the call to {self.address} was dropped ({details}): one end is closing, or the "
                f"daemon is far past its limit of {limits.CALLS:,} calls"
            )
        if code is grpc.StatusCode.UNAVAILABLE:
            cause = details.rpartition("last error: ")[2].rpartition(f"{self.address}: ")[2]
            return Unavailable(f"no daemon answers at {self.address} ({cause})")
        return error_of(code, details)
