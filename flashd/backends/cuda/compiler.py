"""Compiles the kernels once for each source, flags, compiler and architecture."""

import hashlib
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from flashd.backends import code
from flashd.backends.faults import DeviceFault
from flashd.programs.primitives import FLOAT32_ANGLE_LIMIT, PRIMITIVES, TINY

TILE = 512  # float32 rows that one warp runs a program on: 16 a thread
PREDICT_TILE = 128  # the same in float64
BATCH_WARPS = 16  # of a block that runs programs: as many as fit a multiprocessor's registers
PATCH = 64  # a block forms PATCH x PATCH products
PATCH_THREADS = 64
MAX_SLOTS = 17  # of the stack: enough for any program of under 262,144 leaves

_HERE = Path(__file__).resolve().parent
# A wheel holds the kernels beside this file, and a checkout at its top.
SOURCES = _HERE / "kernels" if (_HERE / "kernels").is_dir() else _HERE.parents[2] / "cuda"

_MACROS = {
    **{f"OP_{primitive.name.upper()}": primitive.op for primitive in PRIMITIVES},
    **{
        f"OP_{name}": getattr(code, name) for name in ("LOAD", "PUSH", "REVERSE_SUB", "REVERSE_DIV")
    },
    **{name: getattr(code, name) for name in ("FROM_CONSTANT", "FROM_STACK", "SLOT_SHIFT")},
    "TINY": TINY,
    "ANGLE_LIMIT": FLOAT32_ANGLE_LIMIT,
    "TILE": TILE,
    "PREDICT_TILE": PREDICT_TILE,
    "BATCH_WARPS": BATCH_WARPS,
    "PATCH": PATCH,
    "MAX_SLOTS": MAX_SLOTS,
}
_FLAGS = (
    *("-cubin", "-std=c++17"),
    "-fmad=false",  # only a written fmaf is fused, so every kernel gives a program the same bits
    *("-ftz=true", "-prec-sqrt=false"),  # float32 quotients and roots then need no slow path
    *(f"-D{name}={value}" for name, value in _MACROS.items()),
)
_DIGEST_BYTES = hashlib.sha256().digest_size


def arguments(architecture: str) -> list[str]:
    """For nvcc, short of the output's name."""
    # Where nvcc offers it, a switch becomes one indirect jump and not a tree of comparisons.
    jump = ["-jtd=0"] if "--jump-table-density" in _nvcc("--help", check=False) else []
    return [*_FLAGS, *jump, f"-arch={architecture}", str(SOURCES / "flash.cu")]


def kernel_image(architecture: str, announce: Callable[[str], None]) -> bytes:
    """The compiled module, from the cache if it is there and whole."""
    sources = [path.read_bytes() for path in sorted(SOURCES.glob("*.cu*"))]
    key = hashlib.sha256(repr((sources, _FLAGS, _nvcc("--version"))).encode()).hexdigest()[:32]
    cached = user_cache_path("flash") / "cuda" / f"{architecture}-{key}"
    with suppress(OSError):
        stored = cached.read_bytes()
        if stored[:_DIGEST_BYTES] == hashlib.sha256(stored[_DIGEST_BYTES:]).digest():
            return stored[_DIGEST_BYTES:]
    announce(f"Compiling the GPU kernels for {architecture}. This happens once.")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "flash.cubin")
        _nvcc(*arguments(architecture), "-o", str(output))
        image = output.read_bytes()
    with suppress(OSError):  # a cache that cannot be written costs only time
        _store(cached, hashlib.sha256(image).digest() + image)
    return image


def _store(path: Path, content: bytes) -> None:
    """A rename is atomic, so of two processes that compile at once either may win."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, path.name)
        partial.write_bytes(content)
        partial.replace(path)


def _nvcc(*arguments: str, check: bool = True) -> str:
    try:
        done = subprocess.run(["nvcc", *arguments], capture_output=True, text=True)
    except OSError as error:
        raise DeviceFault(f"nvcc could not be run: {error.strerror}") from error
    if check and done.returncode:
        cause = next(iter(done.stderr.splitlines()), f"exit status {done.returncode}")
        raise DeviceFault(f"nvcc could not compile the kernels: {cause}")
    return done.stdout
