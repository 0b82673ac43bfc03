"""The report of a real job, as a real browser shows it."""

import json
import math
import os
import re
import shutil
import subprocess
from urllib.parse import unquote
from xml.etree.ElementTree import tostring

import numpy as np
import pytest

from flashctl.report.charts import Axis
from flashctl.report.mathml import typeset

MARKUP = '</title></svg><img src=x><script>document.title="ran"</script>'
BROWSER = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
# Loads the report in a frame, and writes out what was laid out in it.
PROBE = """<iframe src="report.html" width="1100" height="900" onload="
    const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
    const drawn = query => all(query).filter(each => each.getBoundingClientRect().width).length;
    document.body.textContent = 'RESULT' + encodeURIComponent(JSON.stringify({
        title: page.title,
        headings: all('h2').map(each => each.textContent),
        symbols: all('mi').filter(each => each instanceof this.contentWindow.MathMLElement)
            .map(each => each.textContent),
        cells: all('th').map(each => each.textContent),
        plots: drawn('svg'),
        dots: drawn('.cloud circle'),
        foreign: all('script, img, link, [src], [href]').length,
        overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    })) + 'END'"></iframe>"""


@pytest.mark.skipif(not BROWSER, reason="needs Chromium or Chrome on the PATH")
def test_the_page_in_a_browser(client, flashctl, tmp_path):
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 200))
    data = {MARKUP: a, "b": b, "<b>y": a / b + np.sin(50 * a) / 20}
    job = client.train(data, "<b>y", "report", max_instances=3, population=50, generations=5)
    flashctl("report", "report", "-o", tmp_path / "report.html")
    (tmp_path / "probe.html").write_text(PROBE)
    command = [
        *(BROWSER, "--headless", "--disable-gpu", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--disable-quic"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        *(f"--user-data-dir={tmp_path / 'profile'}", "--allow-file-access-from-files"),
        *("--dump-dom", (tmp_path / "probe.html").as_uri()),
    ]
    output = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    page = json.loads(unquote(re.search("RESULT(%7B.*)END", output)[1]))

    assert page["title"] == "report: Flash report"
    assert page["headings"] == [
        *("Size and error", "Error against instances", "Predicted against actual", "Residuals"),
        *("Column importances", "ARM weights", "Formulas", "Columns"),
    ]
    assert MARKUP in page["symbols"]
    assert MARKUP in page["cells"]
    assert (page["plots"], page["dots"]) == (4, 2 * len(job.details.actual))
    assert (page["foreign"], page["overflow"]) == (0, 0)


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
