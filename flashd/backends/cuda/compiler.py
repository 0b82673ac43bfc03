"""Compiles the kernels once for each source, flags, compiler and architecture."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from flashd.backends.cuda import generated
from flashd.backends.faults import DeviceFault
from flashd.cache import cache_folder

TILE = 512  # float32 rows that one warp runs a program on: 16 a thread
PREDICT_TILE = 128  # the same in float64
BATCH_WARPS = 16  # of a block that runs programs: as many as fit a multiprocessor's registers
PATCH = 64  # a block forms PATCH x PATCH products
PATCH_THREADS = 64
MAX_SLOTS = 17  # of the stack: enough for any program of under 262,144 leaves

_HERE = Path(__file__).resolve().parent
# A wheel holds the kernels beside this file, and a checkout at its top.
SOURCES = _HERE / "kernels" if (_HERE / "kernels").is_dir() else _HERE.parents[2] / "cuda"

_FLAGS = (
    "-std=c++17",
    "-fmad=false",  # only a written fmaf is fused, so every kernel gives a program the same bits
    *("-ftz=true", "-prec-sqrt=false"),  # float32 quotients and roots then need no slow path
)
_TOOLKIT_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT")
_USUAL_TOOLKITS = (sys.prefix, "/usr/local/cuda", "/opt/cuda")  # conda's is in Python's prefix
_DIGEST_BYTES = hashlib.sha256().digest_size


def load_kernels[T](
    architecture: str, announce: Callable[[str], None], load: Callable[[bytes], T]
) -> T:
    """`load` this nvcc's image or, if that fails or there is no nvcc, one that another left."""
    try:
        return load(kernel_image(architecture, announce))
    except DeviceFault:
        for image in _cached(f"{_source_key(architecture)}-*"):
            with suppress(DeviceFault):
                return load(image)
        raise


def kernel_image(architecture: str, announce: Callable[[str], None]) -> bytes:
    """The compiled module, from the cache if it is there and whole."""
    name = f"{_source_key(architecture)}-{_digest(_nvcc('--version'))}"
    if image := next(_cached(name), None):
        return image
    announce(f"Compiling the GPU kernels for {architecture}. They are then cached.")
    try:
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, "kernels")
            _nvcc(*arguments(architecture, Path(scratch)), "-o", str(output))
            image = output.read_bytes() + b"\0"  # the driver reads PTX as a C string
    except OSError as error:
        raise DeviceFault(f"nvcc could not write the kernels: {error.strerror}") from error
    with suppress(OSError):  # a cache that cannot be written costs only time
        if folder := cache_folder():
            _store(folder / "cuda" / name, hashlib.sha256(image).digest() + image)
    return image


def arguments(architecture: str, scratch: Path) -> list[str]:
    """For nvcc, short of the output's name. Writes the header that they need into `scratch`."""
    (scratch / "generated.cuh").write_text(_header())
    # Where nvcc offers it, a switch becomes one indirect jump and not a tree of comparisons.
    jump = ["-jtd=0"] if "--jump-table-density" in _nvcc("--help", check=False) else []
    return [*_target(architecture), *_FLAGS, *jump, f"-I{scratch}", str(SOURCES / "flash.cu")]


def _header() -> str:
    sizes = {"TILE": TILE, "PREDICT_TILE": PREDICT_TILE, "BATCH_WARPS": BATCH_WARPS}
    return generated.header(sizes | {"PATCH": PATCH, "MAX_SLOTS": MAX_SLOTS})


def _target(architecture: str) -> tuple[str, str]:
    """Machine code or, for a card that nvcc does not know, PTX, which the driver then compiles."""
    listed = _nvcc("--list-gpu-arch", check=False)
    known = [int(number) for number in re.findall(r"compute_(\d+)", listed)]
    card = int(architecture.removeprefix("sm_"))
    older = [number for number in known if number < card]
    if older and card not in known:
        return "-ptx", f"-arch=compute_{max(older)}"
    return "-cubin", f"-arch={architecture}"


def _source_key(architecture: str) -> str:
    sources = [path.read_bytes() for path in sorted(SOURCES.glob("*.cu*"))]
    return f"{architecture}-{_digest((sources, _FLAGS, _header()))}"


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _cached(pattern: str) -> Iterator[bytes]:
    """The whole images whose names match."""
    with suppress(OSError):
        for path in sorted(folder.glob(f"cuda/{pattern}")) if (folder := cache_folder()) else ():
            stored = path.read_bytes()
            if stored[:_DIGEST_BYTES] == hashlib.sha256(stored[_DIGEST_BYTES:]).digest():
                yield stored[_DIGEST_BYTES:]


def _store(path: Path, content: bytes) -> None:
    """A rename is atomic, so of two processes that compile at once either may win."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, path.name)
        partial.write_bytes(content)
        partial.replace(path)


def _find_nvcc() -> str:
    """A service's PATH seldom holds the toolkit."""
    toolkits = [*filter(None, map(os.environ.get, _TOOLKIT_VARIABLES)), *_USUAL_TOOLKITS]
    folders = [*os.get_exec_path(), *(os.path.join(each, "bin") for each in toolkits)]
    if found := shutil.which("nvcc", path=os.pathsep.join(folders)):
        return found
    raise DeviceFault("nvcc, the CUDA compiler, was not found: put it on PATH, or set CUDA_HOME")


def _nvcc(*arguments: str, check: bool = True) -> str:
    try:
        done = subprocess.run([_find_nvcc(), *arguments], capture_output=True, text=True)
    except OSError as error:
        raise DeviceFault(f"nvcc could not be run: {error.strerror}") from error
    if check and done.returncode:
        lines = [*done.stderr.splitlines(), f"exit status {done.returncode}"]
        cause = next((line for line in lines if re.search("error|fatal", line)), lines[0])
        raise DeviceFault(f"nvcc could not compile the kernels: {cause}")
    return done.stdout
