"""Regenerate the stubs in flashctl.v1: `python protos/generate.py [FOLDER]`."""

import subprocess
import sys
import tempfile
from pathlib import Path

PROTOS = Path(__file__).resolve().parent


def generate(destination: Path) -> None:
    sources = sorted(str(path.relative_to(PROTOS)) for path in PROTOS.glob("flash/v1/*.proto"))
    with tempfile.TemporaryDirectory() as scratch:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I."]
        messages = [f"--python_out={scratch}", f"--pyi_out={scratch}", *sources]
        service = [f"--grpc_python_out={scratch}", "flash/v1/flash.proto"]
        for arguments in (messages, service):
            subprocess.run([*protoc, *arguments], cwd=PROTOS, check=True)
        for stub in Path(scratch, "flash/v1").iterdir():
            # protoc names modules after the proto package, which is not a Python package of ours.
            text = stub.read_text().replace("from flash.v1 import", "from flashctl.v1 import")
            (destination / stub.name).write_text(text)


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if sys.argv[1:] else PROTOS.parent / "clients/flashctl/v1")
