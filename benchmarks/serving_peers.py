"""The servers that benchmarks.serving compares with. Run as a module, it is the empty one."""

import asyncio
import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import grpc
import uvloop
from open_inference.grpc.protocol import ModelReadyRequest
from open_inference.grpc.service import GRPCInferenceServiceStub

from benchmarks.process import PEERS
from flashctl import limits

MLSERVER = PEERS / "venv/bin/mlserver"


@contextmanager
def _running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def empty_server(loop):
    """Yields the address of a grpc.aio server whose /empty/Call parses and computes nothing."""
    with _running([sys.executable, "-m", __name__, loop], stdout=subprocess.PIPE) as process:
        yield f"127.0.0.1:{int(process.stdout.readline())}"


@contextmanager
def mlserver(folder, name, booster):
    """Yields MLServer's gRPC and HTTP addresses. It serves in its main process, its fastest way."""
    with ExitStack() as stack:
        free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        ports = [each.getsockname()[1] for each in free]
    settings = {
        **dict(zip(("grpc_port", "http_port", "metrics_port"), ports, strict=True)),
        "host": "127.0.0.1",
        "parallel_workers": 0,
        "debug": False,
        "grpc_max_message_length": limits.MESSAGE_BYTES,
    }
    model = {"name": name, "implementation": "mlserver_lightgbm.LightGBMModel"}
    folder.mkdir()
    booster.save_model(folder / "model.bst")
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps(model))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with _running([MLSERVER, "start", folder], cwd=folder, **quiet) as process:
        while not _is_ready(address := f"127.0.0.1:{ports[0]}", name):
            assert process.poll() is None, "MLServer did not start"
            time.sleep(0.5)
        yield address, f"127.0.0.1:{ports[1]}"


def _is_ready(address, name):
    with grpc.insecure_channel(address) as channel, suppress(grpc.RpcError):
        return GRPCInferenceServiceStub(channel).ModelReady(ModelReadyRequest(name=name)).ready


async def _serve_nothing():
    async def call(request, context):
        return b""

    handlers = {"Call": grpc.unary_unary_rpc_method_handler(call)}
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("empty", handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(port, flush=True)
    await server.wait_for_termination()


if __name__ == "__main__":
    {"asyncio": asyncio, "uvloop": uvloop}[sys.argv[1]].run(_serve_nothing())
