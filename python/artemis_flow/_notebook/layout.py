"""A packet as an annotated byte layout."""

import itertools
from collections.abc import Mapping

from .._native.packets import Packet
from .markup import AMBER, BLUE, GREEN, PURPLE, RED, card, element, table, tinted
from .text import counted, printable

_MOST_BYTES = 16
_MOST_PROPERTIES = 8
_MOST_CHARACTERS = 60
# A long layout keeps this many fields at each end. Properties are in its middle.
_FIELDS_AT_EACH_END = 40


def packet_html(packet: Packet) -> str:
    frame = packet.encode()
    colours = itertools.cycle((BLUE, AMBER, GREEN, PURPLE, RED))
    rows: list[tuple[object, ...]] = []
    fields = packet._layout()
    left_out = max(0, len(fields) - 2 * _FIELDS_AT_EACH_END)
    del fields[_FIELDS_AT_EACH_END : _FIELDS_AT_EACH_END + left_out]
    for (name, offset, length, may_show), colour in zip(fields, colours, strict=False):
        digits = frame[offset : offset + min(length, _MOST_BYTES)].hex(" ") + " …" * (length > _MOST_BYTES)
        shown = element("span", "font-family:monospace", tinted(digits, colour)) if may_show else "hidden"
        rows.append((offset, length, name, shown, _value(packet, name) if may_show else "may hold a password"))
    if left_out:
        rows.insert(_FIELDS_AT_EACH_END, (None, None, f"{counted(left_out, 'field')} not shown", None, None))
    title = f"{type(packet).__name__}: {packet.type_name}, {len(frame):,} bytes"
    return card(title, table(("offset", "length", "field", "bytes", "value"), rows, ("field", "bytes", "value")))


def _value(packet: Packet, field: str) -> str | None:
    header = {"length": packet.size - 4, "type": packet.packet_type}
    value = header.get(field, getattr(packet, field, getattr(getattr(packet, "message", None), field, None)))
    if isinstance(value, Mapping):
        pairs = [f"{_short(name)}: {_short(item)}" for name, item in itertools.islice(value.items(), _MOST_PROPERTIES)]
        return ", ".join(pairs) + ", …" * (len(value) > _MOST_PROPERTIES)
    return None if value is None else _short(value)


def _short(value: object) -> str:
    if isinstance(value, bytes):
        return counted(len(value), "byte")
    return f'"{printable(value, _MOST_CHARACTERS)}"' if isinstance(value, str) else str(value)
