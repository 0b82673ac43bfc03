"""The kernels under the real nvcc, and the cache of compiled kernels."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from flashd.backends.cuda import compiler
from flashd.backends.faults import DeviceFault

KERNELS = {path.stem for path in compiler.SOURCES.glob("*.cuh") if "__global__" in path.read_text()}


@pytest.fixture
def real_nvcc():
    if not shutil.which("nvcc") or "NVIDIA" not in subprocess.getoutput("nvcc --version"):
        pytest.skip("NVIDIA's nvcc is not on PATH")


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_no_kernel_spills(real_nvcc, architecture, tmp_path):
    options = ["-Xptxas", "-v", "-Werror", "all-warnings", "-o", tmp_path / "flash.cubin"]
    done = subprocess.run(
        ["nvcc", *compiler.arguments(architecture, tmp_path), *options], capture_output=True
    )
    report = done.stderr.decode()
    assert done.returncode == 0, report
    pattern = r"properties for (\w+)\s+(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+)"
    found = {name: list(map(int, sizes)) for name, *sizes in re.findall(pattern, report)}
    assert len(KERNELS) == 7
    assert found.keys() >= KERNELS
    assert all(spills == [0, 0] for _, *spills in found.values()), report
    # Only the interpreter's deep slots, of 64 bytes each, and the room in which `tan` reduces
    # a huge angle may be in local memory.
    assert found["moments"][0] == found["outputs"][0] <= (compiler.MAX_SLOTS - 2) * 64
    assert found["products"][0] == 0


def test_a_card_newer_than_nvcc_gets_ptx(real_nvcc, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    image = compiler.kernel_image("sm_990", print)
    assert image.endswith(b"\0")
    assert set(re.findall(r"\.entry (\w+)", image.decode())) >= KERNELS


@pytest.fixture
def nvcc(tmp_path, monkeypatch):
    """A compiler that writes its arguments, with sources and a cache of the test's own."""
    script = tmp_path / "nvcc"
    script.write_text(
        "#!/bin/sh\n"
        'case "$1" in --version|--help|--list-gpu-arch) echo "release $RELEASE"; exit;; esac\n'
        '[ -z "$COMPLAINT" ] || { echo "$COMPLAINT" >&2; exit 1; }\n'
        'for last; do :; done; echo "$1 $2 $RELEASE" > "$last"\n'
    )
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(compiler, "SOURCES", shutil.copytree(compiler.SOURCES, tmp_path / "cuda"))
    if sys.platform != "linux":
        pytest.skip("XDG_CACHE_HOME moves the cache on Linux only")
    return tmp_path


def compiles(architecture="sm_90"):
    announced = []
    assert compiler.kernel_image(architecture, announced.append).startswith(b"-cubin")
    return bool(announced)


def test_kernels_compile_once_per_source_flags_compiler_and_architecture(nvcc, monkeypatch):
    assert [compiles(), compiles()] == [True, False]
    assert [compiles("sm_80"), compiles("sm_80"), compiles()] == [True, False, False]
    (nvcc / "cuda/pack.cuh").write_text("// changed")
    assert [compiles(), compiles()] == [True, False]
    monkeypatch.setenv("RELEASE", "next")
    assert [compiles(), compiles()] == [True, False]
    monkeypatch.setattr(compiler, "_FLAGS", (*compiler._FLAGS, "-G"))
    assert [compiles(), compiles()] == [True, False]


@pytest.mark.parametrize("kept", [0, 10, -1])
def test_a_torn_cache_file_is_replaced(nvcc, kept):
    compiles()
    (cached,) = (nvcc / "cache/flash/cuda").iterdir()
    cached.write_bytes(cached.read_bytes()[:kept])
    assert [compiles(), compiles()] == [True, False]


def test_compiling_at_the_same_time_leaves_one_whole_file(nvcc):
    with ThreadPoolExecutor(6) as pool:
        assert any(list(pool.map(compiles, ["sm_90"] * 6)))
    assert len(list((nvcc / "cache/flash/cuda").iterdir())) == 1
    assert not compiles()


def test_a_cache_that_cannot_be_written_is_done_without(nvcc):
    (nvcc / "cache").write_text("not a folder")
    assert [compiles(), compiles()] == [True, True]


def test_a_failed_compilation_names_its_cause(nvcc, monkeypatch):
    monkeypatch.setenv("COMPLAINT", "Unsupported gpu architecture")
    with pytest.raises(DeviceFault, match="Unsupported gpu architecture"):
        compiles()


@pytest.fixture
def hide_nvcc(monkeypatch):
    def hide():
        monkeypatch.setenv("PATH", "")
        monkeypatch.setattr(compiler, "_USUAL_TOOLKITS", ())
        for name in compiler._TOOLKIT_VARIABLES:
            monkeypatch.delenv(name, raising=False)

    return hide


def test_cached_kernels_need_no_nvcc(nvcc, hide_nvcc):
    image = compiler.load_kernels("sm_90", print, bytes)
    hide_nvcc()
    assert compiler.load_kernels("sm_90", pytest.fail, bytes) == image
    with pytest.raises(DeviceFault, match=r"nvcc.*not found.*CUDA_HOME"):
        compiler.load_kernels("sm_80", print, bytes)


def test_a_toolkit_is_found_without_a_path(nvcc, hide_nvcc, monkeypatch):
    hide_nvcc()
    (nvcc / "toolkit").mkdir()
    (nvcc / "toolkit/bin").symlink_to(nvcc)
    monkeypatch.setenv("CUDA_HOME", str(nvcc / "toolkit"))
    assert compiles("sm_90")
    monkeypatch.delenv("CUDA_HOME")
    monkeypatch.setattr(compiler, "_USUAL_TOOLKITS", [nvcc / "toolkit"])
    assert compiles("sm_80")
