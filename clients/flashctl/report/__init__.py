"""One self-contained HTML page about a model: no scripts, and nothing fetched."""

from flashctl.report.page import report_of

__all__ = ["report_of"]
