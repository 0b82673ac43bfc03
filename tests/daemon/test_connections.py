"""Many calls at once, and hosts that go silent."""

import asyncio
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from flashctl import AsyncClient, Client, address, limits
from flashctl.errors import LimitExceeded, Unavailable

PING = b"\0\0\x08\x06\0\0\0\0\0"  # the head of that HTTP/2 frame


async def test_as_many_calls_as_the_limit_are_served_at_once(daemon, models):
    row = np.ones((1, 3))
    async with AsyncClient(daemon.address, timeout=300) as client:
        expected = (await client.predict("numeric", row)).values[0]
        calls = (client.predict("numeric", row) for _ in range(limits.CALLS))
        assert {each.values[0] for each in await asyncio.gather(*calls)} == {expected}


def is_served(client):
    with suppress(LimitExceeded):
        return client.jobs() == []


async def test_a_call_past_the_limit_is_told_so(new_daemon):
    daemon = new_daemon().start()
    async with grpc.aio.insecure_channel(daemon.address) as channel:
        watch = health_pb2_grpc.HealthStub(channel).Watch
        held = [watch(health_pb2.HealthCheckRequest()) for _ in range(limits.CALLS)]
        await asyncio.gather(*(each.read() for each in held))
        with pytest.raises(LimitExceeded, match="limit of 4,096 calls"):
            daemon.client.jobs()
        held.pop().cancel()
        deadline = time.monotonic() + 60
        while not await asyncio.to_thread(is_served, daemon.client):
            assert time.monotonic() < deadline


class Relay:
    """Carries one connection on loopback. Once `silent` it drops all, and closes nothing."""

    def __init__(self, port):
        self.silent, self.pings = False, 0
        self._sockets = [socket.create_server(("127.0.0.1", 0))]
        self.address = f"127.0.0.1:{self._sockets[0].getsockname()[1]}"
        threading.Thread(target=self._accept, args=[port], daemon=True).start()

    def close(self):
        for each in self._sockets:
            with suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self, port):
        near, far = self._sockets[0].accept()[0], socket.create_connection(("127.0.0.1", port))
        self._sockets += [near, far]
        threading.Thread(target=self._carry, args=[far, near, False], daemon=True).start()
        self._carry(near, far, True)

    def _carry(self, source, sink, from_client):
        with suppress(OSError):
            while content := source.recv(65536):
                self.pings += from_client and PING in content
                if not self.silent:
                    sink.sendall(content)


@pytest.mark.parametrize(
    ("follow", "pings"),
    [(Client.wait, 7), (lambda client, name: list(client.watch(name)), 1)],
    ids=["wait", "watch"],
)
def test_following_a_job_lasts_until_the_host_goes_silent(
    guarded, numeric, endless, monkeypatch, follow, pings
):
    """A server that takes pings for abuse hangs up at the third."""
    monkeypatch.setattr(address, "PING_MILLISECONDS", 1200)
    guarded.client.start(numeric, "y", "followed", **endless)
    relay = Relay(int(guarded.listen.rpartition(":")[2]))
    try:
        with ThreadPoolExecutor(1) as pool, Client(relay.address, token="full-s3cret") as client:
            following = pool.submit(follow, client, "followed")
            deadline = time.monotonic() + 60
            while relay.pings < pings:
                assert not following.done()
                assert time.monotonic() < deadline
                time.sleep(0.05)
            relay.silent = True
            with pytest.raises(Unavailable, match=r"no daemon answers at .*timeout"):
                following.result(60)
    finally:
        relay.close()
        guarded.client.delete("followed")
        for dataset in guarded.client.datasets():
            guarded.client.remove_dataset(dataset.name)
