"""What a released version stored must open in every later one. Never regenerate these files."""

import json
import tarfile
from pathlib import Path

import pytest

from flashd import FlashRegressor

RELEASES = sorted(Path(__file__).parent.glob("format-*"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_state_folder_serves_and_resumes(release, new_daemon):
    expected, daemon = json.loads((release / "expected.json").read_text()), new_daemon()
    with tarfile.open(release / "state.tar.gz") as archive:
        archive.extractall(daemon.home, filter="data")
    daemon.home.chmod(0o700)
    client = daemon.start().client
    for name, predictions in expected["predictions"].items():
        assert client.predict(name, expected["rows"]).values == pytest.approx(predictions)
        more = client.status(name).instances + 6
        client.resume(name, max_instances=more)
        assert client.wait(name).instances == more


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_model_file_predicts_as_it_did(release):
    expected = json.loads((release / "expected.json").read_text())
    predictions = FlashRegressor.load(release / "model.json").predict(expected["rows"])
    assert predictions == pytest.approx(expected["predictions"]["auto"])
