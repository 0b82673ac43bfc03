"""What each model has been asked since the daemon started. It holds counts, and no row."""

from dataclasses import dataclass

from flashctl.results import Drift, Shift
from flashd.model.drift import Recent
from flashd.model.model import Model
from flashd.model.survey import Sighting


@dataclass
class Traffic:
    batches: int = 0
    refused_batches: int = 0
    seconds: float = 0.0
    rows: int = 0
    unfamiliar_rows: int = 0
    _version: int = 0
    _recent: Recent | None = None

    def saw(self, version: int, model: Model, sighting: Sighting) -> None:
        """Of the served version. Each has bins of its own, so a new one starts afresh."""
        if version != self._version or self._recent is None:
            self._version, self._recent = version, Recent(model)
        self._recent.add(sighting)

    def drift(self, name: str, served_version: int) -> Drift:
        rows, shifts = 0, []
        if self._recent and served_version == self._version:
            rows = self._recent.rows
            shifts = [Shift(**vars(each)) for each in self._recent.shifts()]
        alarm = any(each.alarm for each in shifts)
        return Drift(name, served_version, rows, alarm, (*shifts,), self.rows, self.unfamiliar_rows)
