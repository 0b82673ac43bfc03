"""A number in a time column must be seconds since 1970."""

import subprocess
import sys

import grpc
import numpy as np
import openpyxl
import pandas as pd
import pytest
from open_inference.grpc import protocol
from open_inference.grpc.service import GRPCInferenceServiceStub

from flashctl.errors import InvalidInput
from flashd import FlashRegressor

DAY = 86_400
SECONDS = pd.Timestamp(2023, 7, 16).timestamp()  # day 196 of the table


@pytest.fixture(scope="module")
def estimator(client, tmp_path_factory):
    """Of a target that counts the days. The daemon serves it as `days`."""
    days = np.arange(400.0)
    table = {"day": pd.Timestamp(2023, 1, 1) + pd.to_timedelta(days, "D"), "y": days}
    dataset = client.add_dataset(pd.DataFrame(table), missing=["-200"])
    client.train(dataset, "y", "days", max_instances=2, population=20, generations=2)
    (path := tmp_path_factory.mktemp("days") / "model.json").write_bytes(
        client.export_model("days")
    )
    return FlashRegressor.load(path)


def shapes(*numbers):
    cells = {"day": list(numbers)}
    return cells, pd.DataFrame(cells), np.array(numbers)[:, None], [{"day": n} for n in numbers]


@pytest.mark.parametrize("number", [45123, 45123.5, 20230716, 1000 * SECONDS])
def test_other_counts_are_refused(client, channel, estimator, number):
    for data in shapes(SECONDS, number):
        for predict in (estimator.predict, lambda rows: client.predict("days", rows)):
            with pytest.raises(InvalidInput, match=f"'day' held times.* number {number:.15g}"):
                predict(data)
    tensor = {"name": "day", "datatype": "FP64", "shape": [1]}
    tensor["contents"] = {"fp64_contents": [number]}
    request = protocol.ModelInferRequest(model_name="days", inputs=[tensor])
    with pytest.raises(grpc.RpcError, match="held times"):
        GRPCInferenceServiceStub(channel).ModelInfer(request)


def test_a_serial_among_dates_is_refused(client, estimator):
    for cells in ([pd.Timestamp(2023, 7, 16), 45123], ["2023-07-16", 45123], ["45123"]):
        for predict in (estimator.predict, lambda rows: client.predict("days", rows)):
            with pytest.raises(InvalidInput, match="45123"):
                predict({"day": cells})


@pytest.mark.parametrize("name", ["serials.csv", "serials.xlsx"])
def test_a_file_of_serials_is_refused(daemon, estimator, tmp_path, name):
    (tmp_path / "serials.csv").write_text("day\n45123\n45124\n")
    workbook = openpyxl.Workbook()
    for cell in ("day", 45123, 45124):
        workbook.active.append([cell])
    workbook.save(tmp_path / "serials.xlsx")
    command = [sys.executable, "-m", "flashctl", "predict", "days", tmp_path / name]
    done = subprocess.run(command, env=daemon.env, capture_output=True, text=True)
    assert done.returncode == 1
    assert "column 'day'" in done.stderr


def test_seconds_gaps_and_midnights_of_1970_pass(client, estimator):
    for data in shapes(SECONDS, SECONDS + 10.5 * DAY, np.nan, -200, 3 * DAY):
        predicted = client.predict("days", data).values
        assert predicted[:2] == pytest.approx([196, 206.5], abs=1)
        assert predicted[2] == predicted[3]
        assert estimator.predict(data) == pytest.approx(predicted)
