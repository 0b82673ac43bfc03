"""What a released version stored must open in every later one. Never regenerate these files."""

import json
import tarfile
from pathlib import Path

import numpy as np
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
        before = client.status(name)
        for more in (1, 12):  # The second goes on from what the first stored, in today's format.
            client.resume(name, max_instances=before.instances + more)
            job = client.wait(name)
            assert job.instances == before.instances + more
            assert job.details.test_rows == before.details.test_rows
            # Rows that changed splits would be rows that the model had learnt, and flatter it.
            assert job.validation_rmse == pytest.approx(before.validation_rmse, rel=0.3)
            if before.test_rmse is not None:
                assert job.test_rmse < 1.001 * before.test_rmse
                assert more > 1 or job.test_rmse == pytest.approx(before.test_rmse, rel=0.001)
            if "targets" in expected:
                now = client.predict(name, expected["rows"]).values
                errors = [
                    np.linalg.norm(np.subtract(each, expected["targets"]))
                    for each in (now, predictions)
                ]
                assert errors[0] < 1.03 * errors[1]


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_model_file_predicts_as_it_did(release):
    expected = json.loads((release / "expected.json").read_text())
    predictions = FlashRegressor.load(release / "model.json").predict(expected["rows"])
    assert predictions == pytest.approx(expected["predictions"]["auto"])
