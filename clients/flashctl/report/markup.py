"""Markup is built as a tree and never as text, so that users' text cannot become markup."""

import re
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

_NOT_XML = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
)  # which a saved figure cannot hold


def tag(name: str, /, *children: Element | str, **attributes: str | float) -> Element:
    """Attributes are spelled as keywords: `class_`, `text_anchor`."""
    element = Element(name)
    for key, value in attributes.items():
        text = f"{value:.1f}" if isinstance(value, float) else str(value)
        element.set(key.rstrip("_").replace("_", "-"), _NOT_XML.sub("\ufffd", text))
    for child in children:
        if not isinstance(child, str):
            element.append(child)
            continue
        child = _NOT_XML.sub("\ufffd", child)
        if len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def grid_of(
    header: Sequence[str], rows: Iterable[Sequence[Element | str]], **attributes: str
) -> Element:
    lines = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("table", tag("tr", *(tag("th", each) for each in header)), *lines, **attributes)
