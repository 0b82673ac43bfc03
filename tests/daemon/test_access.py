import socket
import stat
import subprocess
import urllib.request

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from open_inference.grpc import protocol

from benchmarks.process import FLASHD
from flashctl import Client
from flashctl.address import is_loopback, socket_path
from flashctl.errors import InvalidInput, Unauthenticated, Unavailable
from flashctl.v1 import flash_pb2
from flashd.daemon.settings import read_settings

METHODS = [
    f"/{service.full_name}/{method.name}"
    for file in (flash_pb2.DESCRIPTOR, protocol.DESCRIPTOR)
    for service in file.services_by_name.values()
    for method in service.methods
]
REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"


def refused_with(code, guarded, authorization, methods):
    metadata = [("authorization", authorization)] if authorization else []
    with grpc.insecure_channel(guarded.listen) as channel:
        calls = {m: channel.stream_stream(m)(iter([b""]), metadata=metadata) for m in methods}
        for call in calls.values():
            try:
                list(call)
            except grpc.RpcError:
                continue
        return {method for method, call in calls.items() if call.code() is code}


@pytest.mark.parametrize(
    "sent", [None, "Bearer ", "Bearer full", "full-s3cret", "Basic full-s3cret"]
)
def test_every_method_needs_a_token(guarded, sent):
    methods = {*METHODS, REFLECTION}
    assert refused_with(grpc.StatusCode.UNAUTHENTICATED, guarded, sent, methods) == methods


def test_the_second_token_can_only_predict(guarded):
    denied = refused_with(grpc.StatusCode.PERMISSION_DENIED, guarded, "Bearer pre-s3cret", METHODS)
    allowed = {m.rpartition("/")[2] for m in METHODS if m not in denied and "flash.v1" in m}
    assert allowed == {"Predict", "PredictStream", "Explain", "GetModel", "ListVersions"}
    with Client(guarded.listen, token="pre-s3cret") as client:
        assert len(client.predict("numeric", np.ones((2, 3)))) == 2


def test_the_token_comes_from_the_environment_and_stays_out_of_logs(guarded, monkeypatch):
    monkeypatch.setenv("FLASHD_ADDRESS", guarded.listen)
    monkeypatch.setenv("FLASHD_TOKEN", "full-s3cret")
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    with Client() as client:
        assert [job.name for job in client.jobs()] == ["numeric", "mixed", "towns"]
    with Client(token="wrong-s3cret") as client, pytest.raises(Unauthenticated, match="wrong"):
        client.add_dataset({"x": [1.0]})
    assert "the token is wrong" in guarded.log.read_text()
    assert "s3cret" not in guarded.log.read_text()


def test_only_the_owner_reaches_the_socket_and_the_state(daemon, models):
    for path in (daemon.home, socket_path(daemon.home), *daemon.home.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_health_reflection_and_metrics(guarded, channel):
    with grpc.insecure_channel(guarded.listen) as tcp:
        request = health_pb2.HealthCheckRequest(service="flash.v1.Flash")
        assert health_pb2_grpc.HealthStub(tcp).Check(request).status == 1
    reflected = ProtoReflectionDescriptorDatabase(channel)
    assert {"flash.v1.Flash", "inference.GRPCInferenceService"} < set(reflected.get_services())
    assert reflected.FindFileContainingSymbol("flash.v1.Job").name == "flash/v1/job.proto"
    guarded.client.predict("numeric", np.ones((1, 3)))
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    page = direct.open(f"http://{guarded.client.daemon().metrics}/metrics").read().decode()
    for line in (
        'flash_calls_total{code="OK",method="Predict"}',
        'flash_call_seconds_bucket{le="0.001",method="Predict"}',
        'flash_jobs{state="finished"} 3',
        'flash_model_served_version{model="numeric"} 1',
        'flash_model_dataset_rows{model="numeric"} 400',
        'flash_model_rows_total{model="numeric"}',
        'flash_model_drift{column="b",kind="input",model="numeric"}',
        'flash_model_drift_alarms{model="numeric"}',
        'flash_device_memory_used_bytes{device="cpu"}',
    ):
        assert line in page


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--listen 127.0.0.1:1", "needs a token"),
        ("--listen 0.0.0.0:1 --no-auth", "loopback only"),
        ("--listen [::]:1 --token-file t", "needs TLS"),
        ("--listen 0.0.0.0:1 --tls-cert t --tls-key t", "needs a token"),
        ("--listen localhost:1 --no-auth --token-file t", "contradicts"),
        ("--listen localhost:1 --no-auth --tls-cert t", "go together"),
        ("--listen localhost:1 --no-auth --tls-cert t --tls-key t", "not a PEM"),
        ("--listen localhost:1 --token-file empty", "must hold one token"),
        ("--listen localhost:1 --token-file absent", "cannot read"),
        ("--listen localhost:1 --token-file t --predict-token-file t", "different"),
        ("--listen 8001 --no-auth", "HOST:PORT"),
        ("--http 127.0.0.1:1", "--http needs a token"),
        ("--listen localhost:1 --http 0.0.0.0:1 --no-auth", "loopback only"),
        ("--http 0.0.0.0:1 --token-file t", "needs TLS"),
        ("--metrics 0.0.0.0:1", "loopback only"),
    ],
)
def test_unsafe_settings_are_refused(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t").write_text("token")
    (tmp_path / "empty").write_text("\n")
    with pytest.raises(InvalidInput, match=cause):
        read_settings(arguments.split())


def test_what_counts_as_loopback():
    assert all(map(is_loopback, ["localhost:1", "127.0.0.2:1", "[::1]:1"]))
    others = ["0.0.0.0:1", "localhost.example:1", "ipv4:192.0.2.1:1,127.0.0.1:1", "[::]:1", ":1"]
    assert not any(map(is_loopback, others))


def test_a_client_speaks_only_tls_to_an_address_that_it_cannot_tell_is_loopback(guarded):
    client = Client(f"ipv4:{guarded.listen}", token="full-s3cret")
    with client, pytest.raises(Unavailable, match=r"(?i)ssl|tls|handshake"):
        client.jobs()


def test_tls(new_daemon, tmp_path):
    key, certificate, token = (tmp_path / name for name in ("key", "certificate", "token"))
    request = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=flash",
        "-addext",
    ]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run(
        [*request, "subjectAltName=IP:127.0.0.1", *files], check=True, capture_output=True
    )
    token.write_text("s3cret")
    tls = ("--tls-key", key, "--tls-cert", certificate, "--token-file", token)
    status = (
        new_daemon("--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", *tls).start().client.daemon()
    )
    address = status.listen
    curl = ["curl", "-sf", "--noproxy", "*", "-H", "Authorization: Bearer s3cret"]
    assert b"flashd" in subprocess.check_output(
        [*curl, "--cacert", certificate, f"https://{status.http}/v2"]
    )
    assert subprocess.run([*curl, f"http://{status.http}/v2"]).returncode
    with Client(address, token="s3cret", ca_cert=certificate) as client:
        assert client.jobs() == []
    with Client(address, token="s3cret") as client, pytest.raises(Unavailable):
        client.jobs()


def test_a_port_is_never_shared(new_daemon):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        options = [
            "--listen",
            f"127.0.0.1:{taken.getsockname()[1]}",
            "--no-auth",
            "--device",
            "cpu",
        ]
        second = subprocess.run(
            [*FLASHD, *options], env=new_daemon().env, capture_output=True, text=True, timeout=60
        )
    assert second.returncode == 1
    assert second.stderr.startswith("flashd: error: cannot listen on 127.0.0.1")
