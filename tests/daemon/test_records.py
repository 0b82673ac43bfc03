"""What is settled when a job starts stays with it."""

import tarfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from flashctl.table import Column, Kind, Reading, Table
from flashd.training.hardware import Hardware


@pytest.mark.parametrize(("given", "kept"), [(None, 1), (4, 4)])
def test_a_resumed_job_keeps_its_width(client, numeric, quick, given, kept):
    job = client.train(numeric, "y", width=given, **quick)
    assert job.details.options["width"] == kept
    client.resume(job.name)
    assert client.wait(job.name).details.options["width"] == kept


@pytest.mark.parametrize(("faults", "width"), [([], 1), (["wrong"], 1), (["wrong", ""], 16)])
def test_a_working_gpu_widens_the_search(faults, width):
    statuses = [SimpleNamespace(fault=fault) for fault in (*faults, "")]  # the CPU comes last
    hardware = Hardware(SimpleNamespace(status=lambda: statuses))
    assert hardware.options("y", {"width": None}).width == width
    assert hardware.options("y", {"width": 2}).width == 2


def test_a_job_that_was_stored_without_a_width_has_1(new_daemon):
    daemon = new_daemon()
    with tarfile.open(Path(__file__).parents[1] / "stored/format-1/state.tar.gz") as archive:
        archive.extractall(daemon.home, filter="data")
    daemon.home.chmod(0o700)
    assert daemon.start().client.status("auto").details.options["width"] == 1


def test_a_job_keeps_the_readings_of_its_dataset(client, quick):
    def table(decimal):
        x = np.linspace(1, 2, 77)
        columns = Column("x", Kind.NUMBER, x, (), Reading(decimal)), Column("y", Kind.NUMBER, x * x)
        return Table(columns)

    name = client.train(client.add_dataset(table(","), "commas"), "y", **quick).name
    client.remove_dataset("commas")
    client.add_dataset(table("."), "commas")
    client.resume(name)
    client.wait(name)
    assert client.model(name).inputs[0].reading.decimal == ","
