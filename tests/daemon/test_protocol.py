import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.text_format import MessageToString
from packaging.version import Version

from flashctl import AsyncClient, Client, api, wire
from flashctl.table import Column, Kind, Table
from flashctl.v1 import table_pb2

ROOT = Path(__file__).parents[2]


def test_stubs_are_current(tmp_path):
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--include_imports"]
    output = tmp_path / "descriptors"
    subprocess.run(
        [*protoc, f"-o{output}", "flash/v1/flash.proto"], cwd=ROOT / "protos", check=True
    )
    files = FileDescriptorSet.FromString(output.read_bytes()).file
    assert len(files) == len(list(ROOT.glob("protos/flash/v1/*.proto")))
    for compiled in files:
        for message in compiled.message_type:
            for each in (message, *message.nested_type):
                for field in each.field:
                    field.ClearField("json_name")  # protoc leaves it out of stubs
        stub = import_module(f"flashctl.v1.{Path(compiled.name).stem}_pb2").DESCRIPTOR
        stored = type(compiled).FromString(stub.serialized_pb)
        assert MessageToString(stored) == MessageToString(compiled), "run protos/generate.py"


@pytest.mark.parametrize(
    ("package", "file", "pattern"),
    [
        ("grpcio", "flash_pb2_grpc.py", r"GRPC_GENERATED_VERSION = '(.+)'"),
        ("protobuf", "flash_pb2.py", r"Protobuf Python Version: (.+)"),
    ],
)
def test_the_stubs_need_no_more_than_the_floors(package, file, pattern):
    needed = re.search(pattern, (ROOT / "clients/flashctl/v1" / file).read_text())[1]
    floor = re.search(rf'"{package}>=(.+)"', (ROOT / "pyproject.toml").read_text())[1]
    assert Version(needed) <= Version(floor)


@pytest.mark.parametrize("client", [Client, AsyncClient])
def test_clients_offer_every_operation(client):
    ours = {n for n, f in vars(api).items() if getattr(f, "__module__", "") == api.__name__}
    assert {n for n in ours if n.islower() and n[0] != "_"} <= set(vars(client))


def test_a_client_without_rows_imports_nothing_heavy():
    script = "import flashctl.local, sys; flashctl.Client('localhost:1'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pyarrow", "numba", "pandas"} & set(loaded)


def test_tables_survive_the_wire_in_batches(monkeypatch):
    monkeypatch.setattr(wire, "BATCH_BYTES", 200)
    monkeypatch.setattr(wire, "_COLUMN_BYTES", 0)
    rng = np.random.default_rng(0)
    texts = [f"é{number}" for number in range(40)]
    table = Table(
        (
            Column("narrow", Kind.NUMBER, rng.random((50, 2), np.float32)[:, 1]),
            Column("when", Kind.TIME, np.r_[np.nan, 1.7e9 + rng.random(49)]),
            Column("text", Kind.TEXT, rng.integers(-1, 40, 50, np.int32), texts),
        )
    )
    received = []
    for batch in wire.batches(table):
        wire.write_table(batch, message := table_pb2.Table())
        received.append(wire.read_table(message).columns)
    assert len(received) > 3
    narrow, when, text = zip(*received, strict=True)
    for parts, sent in zip((narrow, when), table.columns, strict=False):
        values = np.concatenate([part.values for part in parts])
        np.testing.assert_array_equal(values, sent.values, strict=True)
        assert parts[0].kind is sent.kind
    assert [[*part.categories, None][code] for part in text for code in part.values] == [
        [*texts, None][code] for code in table.columns[2].values
    ]
