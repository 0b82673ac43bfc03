"""One self-contained HTML page about a model: no scripts, and nothing fetched."""

from flashctl.report.findings import Findings, findings_of
from flashctl.report.page import render, short_form

__all__ = ["Findings", "findings_of", "render", "short_form"]
