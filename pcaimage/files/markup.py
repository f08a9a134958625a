"""XML to edit and write again. Its prefixes stay, which ElementTree's parser would rename."""

from collections.abc import Callable
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat


def parse(data: bytes) -> Element | None:
    """None if it is no XML."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(data.strip(b"\0 \r\n"), True)
    except expat.ExpatError:
        return None
    return builder.close()


def name_of(element: Element) -> str:
    return element.tag.rpartition(":")[2]


def children(parent: Element, name: str) -> list[Element]:
    return [child for child in parent if name_of(child) == name]


def remove(parent: Element, is_unwanted: Callable[[Element], bool]) -> bool:
    """Take out children, and say whether there were any."""
    count = len(parent)
    parent[:] = [child for child in parent if not is_unwanted(child)]
    return len(parent) < count
