"""Plots as SVG. Each carries its own colours, so that it can be saved as a file."""

import math
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import groupby, pairwise
from xml.etree.ElementTree import Element, tostring

from flashctl.report.axes import Axis
from flashctl.report.markup import tag
from flashctl.words import figure

WIDTH, HEIGHT = 480, 300
LEFT, RIGHT, TOP, BOTTOM = 72, 462, 26, 256
COLOURS = ("#2b7bd6", "#e0751a", "#2a9d6a", "#b05ac4", "#c9a227", "#d6455d")
GREY = "#8a94a3"
_LEGEND_CHARACTERS = 58

Points = Iterable[tuple[float, float]]


class Plot:
    def __init__(self, title: str, x: Axis, y: Axis) -> None:
        self._x, self._y, self._legend = x, y, 0
        self.svg = _canvas(title, HEIGHT)
        grid = {"stroke": GREY, "stroke_opacity": "0.25"}
        for value, text in x.ticks():
            at = self._across(value)
            self._add("line", x1=at, x2=at, y1=TOP, y2=BOTTOM, **grid)
            self._add("text", text, x=at, y=BOTTOM + 17, text_anchor="middle")
        for value, text in y.ticks():
            at = self._up(value)
            self._add("line", x1=LEFT, x2=RIGHT, y1=at, y2=at, **grid)
            self._add("text", text, x=LEFT - 6, y=at + 4, text_anchor="end")
        self._add("text", x.label[:60], x=(LEFT + RIGHT) / 2, y=HEIGHT - 6, text_anchor="middle")
        turned = f"translate(12 {(TOP + BOTTOM) / 2}) rotate(-90)"
        self._add("text", y.label[:36], transform=turned, text_anchor="middle")

    def line(
        self, points: Points, colour: str = COLOURS[0], name: str = "", is_dashed: bool = False
    ) -> None:
        dashes = "5 4" if is_dashed else "none"
        self._add(
            "path",
            d=" ".join(f"M{self._path(run)}" for run in self._runs_in_view(points)),
            fill="none",
            stroke=colour,
            stroke_width="1.8",
            stroke_dasharray=dashes,
        )
        self.name(name, colour)

    def guide(self, points: Points) -> None:
        self.line(points, GREY, is_dashed=True)

    def band(
        self, along: Sequence[float], lower: Iterable[float], upper: Iterable[float], colour: str
    ) -> None:
        outline = [*zip(along, lower, strict=True), *reversed([*zip(along, upper, strict=True)])]
        self._add("polygon", points=self._path(outline), fill=colour, fill_opacity="0.15")

    def dots(self, points: Points, colour: str = COLOURS[0]) -> None:
        """The more there are, the smaller and the fainter."""
        placed = self._placed(points)
        size, opacity = (
            ("7", "0.85")
            if len(placed) <= 60
            else ("5", "0.45")
            if len(placed) <= 600
            else ("3.5", "0.3")
        )
        # A stroke of no length is a dot, in a third of the characters of a circle.
        dots = (tag("path", d=f"M{x:.1f} {y:.1f}h0") for x, y in placed)
        self._add(
            "g",
            *dots,
            class_="dots",
            stroke=colour,
            stroke_width=size,
            stroke_opacity=opacity,
            stroke_linecap="round",
        )

    def error_bars(self, points: Points, sizes: Iterable[float], colour: str) -> None:
        ends = (
            self._placed([(x, y - size), (x, y + size)])
            for (x, y), size in zip(points, sizes, strict=True)
        )
        path = "".join(
            f"M{pair[0][0]:.1f} {pair[0][1]:.1f}V{pair[1][1]:.1f}" for pair in ends if pair[1:]
        )
        self._add("path", d=path, class_="error-bars", stroke=colour, stroke_opacity="0.6")

    def name(self, text: str, colour: str) -> None:
        """In the legend, while it has room."""
        text = text if len(text) <= 20 else f"{text[:19]}…"
        if text and self._legend + len(text) <= _LEGEND_CHARACTERS:
            self._add("text", f"● {text}", fill=colour, x=LEFT + 6.6 * self._legend, y=14)
            self._legend += len(text) + 4

    def mark(self, x: float, label: str) -> None:
        at = self._across(x)
        self._add("line", x1=at, x2=at, y1=TOP - 6, y2=BOTTOM, stroke=GREY, stroke_dasharray="4 3")
        self._add("text", label, x=max(at, 330.0), y=14, text_anchor="end")

    def _runs_in_view(self, points: Points) -> Iterator[list[tuple[float, float]]]:
        """A line is broken where it is above or below the plot, and not drawn along the edge."""

        def side(point: tuple[float, float]) -> int:
            return (self._up(point[1]) > BOTTOM + 1) - (self._up(point[1]) < TOP - 1)

        steps = pairwise((float(x), float(y)) for x, y in points if math.isfinite(x + y))
        for is_hidden, run in groupby(steps, lambda step: side(step[0]) == side(step[1]) != 0):
            if not is_hidden:
                first, *rest = run
                yield [*first, *(end for _, end in rest)]

    def _path(self, points: Points) -> str:
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in self._placed(points))

    def _placed(self, points: Points) -> list[tuple[float, float]]:
        """What lies beyond the axes is held at their ends."""
        placed = ((self._across(x), self._up(y)) for x, y in points if math.isfinite(x + y))
        return [(min(max(x, LEFT), RIGHT), min(max(y, TOP), BOTTOM)) for x, y in placed]

    def _across(self, value: float) -> float:
        return LEFT + self._x.share(value) * (RIGHT - LEFT)

    def _up(self, value: float) -> float:
        return BOTTOM - self._y.share(value) * (BOTTOM - TOP)

    def _add(self, name: str, *children: Element | str, **attributes: str | float) -> None:
        self.svg.append(tag(name, *children, **attributes))


def bars(title: str, values: Sequence[tuple[str, float]], form: str = "") -> Element:
    """A bar for each, to either side of 0. `form` is a format for the figures."""
    step, start, end = 21, 190, WIDTH - 70
    low, high = min(0, *(v for _, v in values)), max(0, *(v for _, v in values))
    svg = _canvas(title, step * len(values) + 8)

    def across(value: float) -> float:
        return start + (value - low) / (high - low or 1) * (end - start)

    for at, (name, value) in enumerate(values):
        y, (left, right) = step * at + 4, sorted(map(across, (0, value)))
        label = name if len(name) <= 28 else f"{name[:27]}…"
        svg.append(tag("text", label, tag("title", name), x=start - 8, y=y + 13, text_anchor="end"))
        svg.append(
            tag(
                "rect",
                x=left,
                y=y + 2,
                width=right - left + 0.5,
                height=14,
                fill=COLOURS[value < 0],
            )
        )
        shown = format(value, form) if form else "+" * (value > 0) + figure(value, 3)
        svg.append(tag("text", shown, x=WIDTH - 2, y=y + 13, text_anchor="end"))
    return svg


def shares(title: str, parts: Sequence[tuple[str, float]], most: int = 12) -> Element:
    """Of a whole, the largest first."""
    ranked = sorted(parts, key=lambda each: -each[1])
    if len(ranked) > most:
        rest = ranked[most - 1 :]
        ranked[most - 1 :] = [(f"{len(rest):,} others", sum(share for _, share in rest))]
    return bars(title, ranked, ".1%")


def figure_of(svg: Element, note: str = "") -> Element:
    """With its title, and a link that saves it."""
    title, alone = svg.attrib["aria-label"], deepcopy(svg)
    width, height = svg.attrib["viewBox"].split()[2:]
    alone.attrib |= {
        "xmlns": "http://www.w3.org/2000/svg",
        "width": width,
        "height": height,
        "fill": "#222",
    }
    address = f"data:image/svg+xml;base64,{b64encode(tostring(alone)).decode()}"
    name = (
        "-".join("".join(c if c.isalnum() else " " for c in title[:60]).split()).lower() or "figure"
    )
    save = tag("a", "Save as SVG", href=address, download=f"{name}.svg")
    caption = tag("figcaption", tag("h3", title), tag("p", f"{note} ", save, class_="note"))
    return tag("figure", caption, svg)


def _canvas(title: str, height: int) -> Element:
    font = {"font_family": "Helvetica, Arial, sans-serif", "font_size": "12"}
    return tag(
        "svg",
        viewBox=f"0 0 {WIDTH} {height}",
        role="img",
        aria_label=title,
        fill="currentColor",
        **font,
    )
