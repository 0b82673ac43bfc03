"""flashd's command line, and the rules on who may reach it."""

import argparse
import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from flashctl.address import checked_token, is_loopback, read_file
from flashctl.errors import InvalidInput
from flashd.daemon.tokens import Tokens


@dataclass(frozen=True)
class Tls:
    key: bytes = field(repr=False)
    chain: bytes
    context: ssl.SSLContext


@dataclass(frozen=True)
class Settings:
    device: str
    threads: int | None
    cluster: str | None
    listen: str | None
    http: str | None
    metrics: str | None
    log_file: Path | None
    tokens: Tokens
    tls: Tls | None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "flashd",
        description="The Flash daemon, in the foreground. It always listens on a private unix "
        "socket in its state folder, which FLASHD_HOME moves.",
        epilog="example: flashd --listen 127.0.0.1:8001 --token-file token.txt",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--device", choices=("auto", "cpu", "gpu"), default="auto", help="auto takes any GPUs")
    add("--threads", type=int, metavar="N", help="CPU threads to compute on (default: all cores)")
    add("--cluster", metavar="ADDRESS", help="train on the Ray cluster at HOST:PORT, or on auto")
    add("--listen", metavar="HOST:PORT", help="also serve gRPC on TCP; port 0 takes a free one")
    add("--http", metavar="HOST:PORT", help="also serve predictions over HTTP")
    add("--token-file", metavar="FILE", help="holds the token that TCP clients must send")
    add("--predict-token-file", metavar="FILE", help="holds a token that can only predict")
    add("--no-auth", action="store_true", help="let TCP clients in without a token (loopback only)")
    add("--tls-cert", metavar="FILE", help="PEM certificate chain; needed beyond loopback")
    add("--tls-key", metavar="FILE", help="PEM private key of the certificate")
    add("--metrics", metavar="HOST:PORT", help="serve Prometheus metrics (loopback only)")
    add("--log-file", type=Path, metavar="FILE", help="log there and not to standard error")
    return parser


def read_settings(arguments: Sequence[str] | None) -> Settings:
    given = _parser().parse_args(arguments)
    _check(given)
    token, predict_token = (
        checked_token(read_file(path, "token file").decode("latin-1"), path) if path else None
        for path in (given.token_file, given.predict_token_file)
    )
    if token and token == predict_token:
        raise InvalidInput("--token-file and --predict-token-file must hold different tokens")
    tls = _read_tls(given.tls_key, given.tls_cert) if given.tls_cert else None
    chosen = (
        given.device,
        given.threads,
        given.cluster,
        given.listen,
        given.http,
        given.metrics,
        given.log_file,
    )
    return Settings(*chosen, Tokens(token, predict_token), tls)


def _check(given: argparse.Namespace) -> None:
    guarded = {"--listen": given.listen, "--http": given.http}
    for option, address in (*guarded.items(), ("--metrics", given.metrics)):
        match = re.fullmatch(r"([\w.-]+|\[[\w:.%]+\]):(\d{1,5})", address or "")
        if address is not None and not (match and int(match[2]) < 2**16):
            raise InvalidInput(f"{option} takes HOST:PORT, such as 127.0.0.1:8001, not {address!r}")
    if given.threads is not None and not 1 <= given.threads <= 1024:
        raise InvalidInput(f"--threads must lie between 1 and 1024, not {given.threads}")
    if given.metrics and not is_loopback(given.metrics):
        raise InvalidInput("--metrics has no token, so it is accepted on loopback only")
    if bool(given.tls_cert) != bool(given.tls_key):
        raise InvalidInput("--tls-cert and --tls-key go together")
    has_token = given.token_file or given.predict_token_file
    if not any(guarded.values()) and (has_token or given.tls_cert):
        raise InvalidInput("tokens and TLS guard a TCP address: add --listen or --http HOST:PORT")
    for option, address in guarded.items():
        if not address:
            continue
        if given.no_auth and not is_loopback(address):
            raise InvalidInput("--no-auth is accepted on loopback only: use --token-file and TLS")
        if given.no_auth and has_token:
            raise InvalidInput("--no-auth contradicts a token file: give one or the other")
        if not (given.no_auth or has_token):
            raise InvalidInput(
                f"{option} needs a token: add --token-file, or on loopback --no-auth"
            )
        if not (given.tls_cert or is_loopback(address)):
            raise InvalidInput(f"{option} beyond loopback needs TLS: add --tls-cert and --tls-key")


def _read_tls(key: str, certificate: str) -> Tls:
    pair = read_file(key, "TLS key"), read_file(certificate, "TLS certificate")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise InvalidInput(
            f"{certificate} and {key} are not a PEM certificate and its unencrypted key"
        ) from None
    return Tls(*pair, context)
