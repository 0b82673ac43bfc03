"""The report of a real job, as a real browser shows it."""

import json
import math
import os
import re
import shutil
import subprocess
from urllib.parse import unquote
from urllib.request import urlopen
from xml.etree.ElementTree import fromstring, tostring

import numpy as np
import pytest

from flashctl.report.axes import Axis
from flashctl.report.mathml import typeset
from flashd import FlashRegressor

MARKUP = '</title></svg><img src=x><script>document.title="ran"</script>'
BROWSER = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
# Loads the report in a frame as wide as a phone, and writes out what was laid out in it.
PROBE = """<iframe src="report.html" width="380" height="800" onload="
    const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
    const texts = query => all(query).map(each => each.textContent);
    const drawn = query => all(query).filter(each => each.getBoundingClientRect().width).length;
    document.body.textContent = 'RESULT' + encodeURIComponent(JSON.stringify({
        title: page.title,
        headings: texts('h2'),
        figures: texts('figure h3'),
        symbols: all('mi').filter(each => each instanceof this.contentWindow.MathMLElement)
            .map(each => each.textContent),
        cells: texts('th'),
        plots: drawn('svg'),
        saved: all('a[download]').map(each => each.href),
        foreign: all('script, img, link, [src], [href]:not([href^=data])').length,
        overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    })) + 'END'"></iframe>"""
QUICK = {"max_instances": 3, "population": 50, "generations": 5}


@pytest.fixture
def shown(tmp_path):
    """What a browser makes of report.html, once what holds for every report is checked."""

    def show():
        (tmp_path / "probe.html").write_text(PROBE)
        command = [
            *(BROWSER or pytest.skip("needs Chromium or Chrome on the PATH"), "--headless"),
            *("--disable-gpu", "--no-first-run", "--disable-sync", "--disable-quic"),
            *("--disable-background-networking", "--disable-component-update"),
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
            *(f"--user-data-dir={tmp_path / 'profile'}", "--allow-file-access-from-files"),
            *("--dump-dom", (tmp_path / "probe.html").as_uri()),
        ]
        output = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
        page = json.loads(unquote(re.search("RESULT(%7B.*)END", output)[1]))
        assert page["headings"][:2] == ["The formula", "How good it is"]
        assert page["headings"][-1] == "The search"
        assert (page["foreign"], page["overflow"]) == (0, 0)
        assert page["plots"] == len(page["figures"]) == len(page["saved"])
        for address in page["saved"]:
            assert fromstring(urlopen(address).read()).tag == "{http://www.w3.org/2000/svg}svg"
        return page

    return show


def test_a_users_text_stays_text(client, flashctl, tmp_path, shown):
    a, b, c = np.random.default_rng(0).uniform(1, 2, (3, 200))
    kinds = np.resize([MARKUP, "plain"], 200)
    y = a * b / c + (kinds == "plain") + np.sin(50 * a) / 20
    client.train({MARKUP: a, "b": b, "c": c, "kind": kinds, "<b>y": y}, "<b>y", "report", **QUICK)
    flashctl("report", "report", "-o", tmp_path / "report.html")
    page = shown()
    assert page["title"] == "report: Flash report"
    assert {"What each column does", "Some rows explained"} <= set(page["headings"])
    assert MARKUP in page["symbols"]
    assert MARKUP in page["cells"]
    assert MARKUP in page["figures"]


def jobs():
    rng = np.random.default_rng(0)
    a, b, c, noise = *rng.uniform(1, 2, (3, 300)), rng.normal(0, 0.1, 300)
    days = np.datetime64("2024-01-01") + np.arange(300)
    inputs = {"a": a, "b": b, "c": c}
    yield (
        "curve",
        {"a": a, "y": a**2 + noise, "s": b / 15},
        {"sigma": "s"},
        ["y against a", "Residuals"],
    )
    yield "surface", {"a": a, "b": b, "y": a**3 * b + noise}, {}, ["y against a", "Residuals"]
    classes = np.where(a * b + 3 * noise > 2.2, "yes", "no")
    yield "classes", inputs | {"y": classes}, {}, ["Calibration", "ROC", "Lift"]
    counts = inputs | {"y": rng.poisson(a**2 * c)}
    yield "counts", counts, {"loss": "poisson", "exposure": "c"}, ["Actual against expected y"]
    series = inputs | {"day": days, "y": a + np.arange(300) / 50 + noise}
    yield "forecast", series, {"split_by": "day"}, ["Predictions over time", "Errors over time"]


@pytest.mark.parametrize(
    ("kind", "table", "options", "figures"), [*jobs()], ids=[j[0] for j in jobs()]
)
def test_the_figures_suit_the_job(client, flashctl, tmp_path, shown, kind, table, options, figures):
    client.train(table, "y", f"report-{kind}", **QUICK, **options)
    flashctl("report", f"report-{kind}", "-o", tmp_path / "report.html")
    assert shown()["figures"][: len(figures)] == figures


def test_an_estimator_shows_itself_and_writes_the_report(tmp_path, shown):
    X = np.random.default_rng(0).uniform(1, 2, (200, 3))
    model = FlashRegressor(**QUICK).fit(X, X[:, 0] * X[:, 1] / X[:, 2])
    assert re.search("<mfrac>.*A linear model", model._repr_html_(), re.S)
    model.report(tmp_path / "report.html")
    assert "Some rows explained" in shown()["headings"]
    model.save(tmp_path / "model.json")
    FlashRegressor.load(tmp_path / "model.json").report(tmp_path / "report.html")
    assert "What each column does" in shown()["headings"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2*(a - `b c`) - (d + 1e-30)", "2 * ( a - b c ) - ( d + msup[ 10 -30 ] )"),
        ("-x.y/b/(c + 1)", "mfrac[ - x.y b * ( c + 1 ) ]"),
        ("(a*b)**2 + sqrt(abs('it`s'))", "msup[ ( a * b ) 2 ] + msqrt[ | it`s | ]"),
        ("t1 = min(lambda, 1.2345678) + e1", "t1 = min ( lambda , 1.2346 ) + e1"),
    ],
)
def test_typesetting_keeps_the_meaning(text, expected):
    markup = tostring(typeset(text), "unicode")
    markup = re.sub(
        "</(msup|mfrac|msqrt)>", " ] ", re.sub("<(msup|mfrac|msqrt)>", r" \1[ ", markup)
    )
    plain = re.sub("<.*?>", " ", markup).replace("\u2212", "-").replace("\u22c5", "*")
    assert plain.split() == expected.split()


@pytest.mark.parametrize(
    "values", [[0, 0], [5], [1.7e9, 1.7e9 + 1], [1e-9, 3e-9], [1e-15, 4], [-1e300, 1, math.nan]]
)
def test_axes_hold_any_values(values):
    axis = Axis("", values, may_log=True)
    labels = [label for _, label in axis.ticks()]
    assert 2 <= len(labels) == len(set(labels)) <= 8
    assert all(-1e-6 <= axis.share(value) <= 1 + 1e-6 for value in values if math.isfinite(value))
