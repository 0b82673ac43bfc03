"""Plots as inline SVG."""

import math
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from flashctl.report.markup import tag

WIDTH, HEIGHT = 480, 300
LEFT, RIGHT, TOP, BOTTOM = 72, 462, 26, 256
TICKS = 5
LOG_RATIO = 100  # errors that span more than this get a logarithmic axis

Points = Sequence[tuple[float, float]]


class Axis:
    def __init__(
        self, label: str, values: Iterable[float], whole: bool = False, may_log: bool = False
    ) -> None:
        finite = [value for value in values if math.isfinite(value)] or [0.0]
        low, high = min(finite), max(finite)
        self.label = label
        self._is_log = may_log and low > 0 and high / low > LOG_RATIO
        if self._is_log:
            low, high, whole = math.log10(low), math.log10(high), True
        if high - low <= 1e-12 * abs(high):
            margin = 1.0 if whole else abs(high) / 10 or 1.0
            low, high = low - margin, high + margin
        self._step = _round_up(max((high - low) / TICKS, whole))
        self._first, self._last = math.floor(low / self._step), math.ceil(high / self._step)

    def share(self, value: float) -> float:
        """How far along the axis a value is, from 0 to 1."""
        value = math.log10(value) if self._is_log else value
        return (value / self._step - self._first) / (self._last - self._first)

    def ticks(self) -> list[tuple[float, str]]:
        values = [count * self._step for count in range(self._first, self._last + 1)]
        if self._is_log:
            return [(10**value, f"{10**value:g}") for value in values]
        # Enough digits to tell neighbours apart, however large the offset.
        digits = max(len(str(max(-self._first, self._last))) + 1, 6)
        return [(value, f"{value:.{digits}g}") for value in values]


class Plot:
    def __init__(self, title: str, x: Axis, y: Axis) -> None:
        self._x, self._y = x, y
        self._legend = 0
        self.svg = tag("svg", viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=title)
        for value, text in x.ticks():
            at = self._across(value)
            self._add("line", class_="grid", x1=at, x2=at, y1=TOP, y2=BOTTOM)
            self._add("text", text, x=at, y=BOTTOM + 16, text_anchor="middle")
        for value, text in y.ticks():
            at = self._up(value)
            self._add("line", class_="grid", x1=LEFT, x2=RIGHT, y1=at, y2=at)
            self._add("text", text, x=LEFT - 6, y=at + 4, text_anchor="end")
        self._add("text", x.label[:70], x=(LEFT + RIGHT) / 2, y=HEIGHT - 6, text_anchor="middle")
        turned = f"translate(12 {(TOP + BOTTOM) / 2}) rotate(-90)"
        self._add("text", y.label[:40], transform=turned, text_anchor="middle")

    def line(self, points: Points, style: str) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in self._placed(points))
        self._add("polyline", class_=style, points=path)

    def dots(self, points: Points, style: str) -> None:
        circles = (tag("circle", cx=x, cy=y, r=2.5) for x, y in self._placed(points))
        self._add("g", *circles, class_=style)

    def series(self, name: str, points: Points) -> None:
        """A line that is styled, and listed in the legend, by its name."""
        if points:
            self.line(points, name)
            self.dots(points if len(points) <= 60 else points[-1:], name)
            self._add("text", f"● {name}", class_=name, x=LEFT + 84 * self._legend, y=14)
            self._legend += 1

    def mark(self, x: float, label: str) -> None:
        at = self._across(x)
        self._add("line", class_="guide", x1=at, x2=at, y1=TOP - 6, y2=BOTTOM)
        self._add("text", label, x=max(at, 300.0), y=14, text_anchor="end")

    def _placed(self, points: Points) -> Points:
        return [(self._across(x), self._up(y)) for x, y in points if math.isfinite(x + y)]

    def _across(self, value: float) -> float:
        return LEFT + self._x.share(value) * (RIGHT - LEFT)

    def _up(self, value: float) -> float:
        return BOTTOM - self._y.share(value) * (BOTTOM - TOP)

    def _add(self, name: str, *children: Element | str, **attributes: str | float) -> None:
        self.svg.append(tag(name, *children, **attributes))


def bars(shares: Sequence[tuple[str, float]], most: int = 12) -> Element:
    """Parts of a whole, largest first. A table, so that long names wrap."""
    ranked = sorted(shares, key=lambda each: -each[1])
    if len(ranked) > most:
        rest = ranked[most - 1 :]
        ranked[most - 1 :] = [(f"{len(rest):,} others", sum(share for _, share in rest))]
    largest = max(share for _, share in ranked) or 1.0
    rows = (
        tag(
            "tr",
            tag("th", name),
            tag("td", tag("div", style=f"width:{max(share, 0) / largest:.1%}")),
            tag("td", f"{share:.1%}", class_="number"),
        )
        for name, share in ranked
    )
    return tag("table", *rows, class_="bars")


def _round_up(step: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(step))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= step)
