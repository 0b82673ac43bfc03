"""Markup is built as a tree and never as text, so that users' text cannot become markup."""

from xml.etree.ElementTree import Element


def tag(name: str, /, *children: Element | str, **attributes: str | float) -> Element:
    """Attributes are spelled as keywords: `class_`, `text_anchor`."""
    element = Element(name)
    for key, value in attributes.items():
        text = f"{value:.1f}" if isinstance(value, float) else str(value)
        element.set(key.rstrip("_").replace("_", "-"), text)
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element
