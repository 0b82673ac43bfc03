from functools import partial

import formula_tools
import numpy as np
import pytest


@pytest.fixture(params=["sympy", "text", "latex", "python", "c"])
def run_export(request, tmp_path):
    """A function from a model and a table to the predictions of one of its exports."""
    run = getattr(formula_tools, f"run_{request.param}")
    with np.errstate(all="ignore"):
        yield partial(run, folder=tmp_path) if request.param == "c" else run
