"""Flash as a guest in a process: its BLAS, its streams, and folders that cannot be written."""

import io
import os
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from numba.core import caching
from threadpoolctl import threadpool_info

from benchmarks.process import FLASHD
from flashd import FlashRegressor
from flashd.training.blas import single_threaded_blas

X = np.random.default_rng(0).random((200, 2))
COMPILED = "from flashd.jit import jit\n@jit\ndef double(x):\n    return 2 * x\n"


def blas_threads():
    return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]


def fit(**options):
    small = {"preset": "corr", "population": 30, "generations": 3, "max_instances": 1}
    return FlashRegressor(device="cpu", **small, **options).fit(X, X[:, 0])


def test_blas_gets_its_threads_back_whichever_job_leaves_last():
    before, first, second = blas_threads(), ExitStack(), ExitStack()
    if max(before) == 1:
        pytest.skip("BLAS has one thread already")
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.enter_context, single_threaded_blas()).result()
        other.submit(second.enter_context, single_threaded_blas()).result()
        one.submit(first.close).result()
        assert set(blas_threads()) == {1}
        other.submit(second.close).result()
        assert blas_threads() == before
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: fit().predict(X), range(6)))
        assert blas_threads() == before


@pytest.mark.parametrize("absent", [True, False])
def test_a_verbose_fit_needs_no_standard_error(capsys, monkeypatch, absent):
    (closed := io.StringIO()).close()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", None if absent else closed)
        assert fit(verbose=True).score(X, X[:, 0]) > 0.99
    assert not capsys.readouterr().out


@pytest.fixture
def compile_double(tmp_path, monkeypatch):
    """Compiles a function afresh, with its cache in `tmp_path / "cache"`."""
    (tmp_path / "double.py").write_text(COMPILED)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.chdir(tmp_path)
    return lambda: runpy.run_path(str(tmp_path / "double.py"), run_name="__main__")["double"]


def test_compiled_code_is_cached(compile_double):
    first, second = compile_double(), compile_double()
    assert first(2) == second(2) == 4
    assert (bool(first.stats.cache_hits), bool(second.stats.cache_hits)) == (False, True)


@pytest.mark.parametrize("lack", ["folder", "home", "room"])
def test_code_compiles_without_a_cache(compile_double, tmp_path, monkeypatch, lack):
    def full(*_):
        raise OSError("No space left on device")

    if lack == "folder":
        (tmp_path / "cache").write_text("not a folder")
    elif lack == "home":
        monkeypatch.delenv("XDG_CACHE_HOME")
        monkeypatch.setattr(os.path, "expanduser", lambda path: path)
    else:
        monkeypatch.setattr(caching.IndexDataCacheFile, "save", full)
    assert compile_double()(2) == 4
    assert not list(tmp_path.rglob("*.nb?"))


def test_a_daemon_without_a_state_folder_says_what_to_set(tmp_path):
    (tmp_path / "file").touch()
    env = os.environ | {"FLASHD_HOME": "", "XDG_STATE_HOME": str(tmp_path / "file")}
    for command in (FLASHD, [sys.executable, "-m", "flashctl", "status"]):
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert (done.returncode, "set FLASHD_HOME" in done.stderr) == (1, True)


def test_flash_trains_and_serves_where_only_the_state_folder_can_be_written(tmp_path):
    """In a mount namespace of its own, as in a read-only container. It compiles everything."""
    if subprocess.run(["sh", "-c", "unshare -rm mount -o remount,bind,ro /"]).returncode:
        pytest.skip("mount namespaces are not allowed here")
    (tmp_path / "state").mkdir()
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{x},{2 * x}\n" for x in range(50)))
    script = """
        mount --bind state state
        for folder in "$HOME" "$SOURCE" /tmp /; do
            mount -o remount,bind,ro "$(stat -c %m "$folder")"
        done
        flashctl() { "$PYTHON" -m flashctl "$@"; }
        flashctl daemon start --device cpu
        trap 'flashctl daemon stop >/dev/null' EXIT
        flashctl train t.csv --target y --name m --preset corr --max-instances 1 --generations 3
        flashctl predict m t.csv
    """
    places = {"HOME": tmp_path, "XDG_CACHE_HOME": tmp_path, "FLASHD_HOME": tmp_path / "state"}
    tools = {"PYTHON": sys.executable, "SOURCE": os.path.dirname(__file__)}
    done = subprocess.run(
        ["unshare", "-rm", "bash", "-ec", script],
        cwd=tmp_path,
        env=os.environ | places | tools,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.split()[-1]) == pytest.approx(98, abs=1)
    assert sorted(os.listdir(tmp_path)) == ["state", "t.csv"]
