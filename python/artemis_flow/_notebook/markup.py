"""HTML that takes its colours from the page, so that it reads on any theme. Every plain value is escaped here."""

import html
from collections.abc import Iterable, Sequence

from .text import printable

_STYLE = (
    "div.artemis-flow{font-size:13px;overflow-x:auto}"
    "div.artemis-flow table{border-collapse:collapse;table-layout:auto;color:inherit;font-size:inherit;margin:4px 0}"
    "div.artemis-flow td,div.artemis-flow th{padding:3px 9px;border-bottom:1px solid #8884;vertical-align:top;"
    "text-align:right;max-width:40em;overflow-wrap:break-word}"
)
_MOST_CHARACTERS = 400
RED, AMBER, GREEN, BLUE, PURPLE = "#e5484d", "#e39a1c", "#30a46c", "#3e8ed8", "#9b6bd3"


class Markup(str):
    """Text that is HTML already."""


def escape(value: object) -> Markup:
    if isinstance(value, Markup):
        return value
    if value is None or isinstance(value, bool):
        return Markup({None: "", True: "yes", False: "no"}[value])
    return Markup(f"{value:,}" if isinstance(value, int) else html.escape(printable(str(value), _MOST_CHARACTERS)))


def element(tag: str, style: str, *children: object) -> Markup:
    attribute = f' style="{style}"' if style else ""
    return Markup(f"<{tag}{attribute}>{''.join(map(escape, children))}</{tag}>")


def tinted(value: object, colour: str) -> Markup:
    return element("span", f"background:{colour}48;border-radius:3px;padding:1px 4px;white-space:nowrap", value)


def note(text: str) -> Markup:
    return element("div", "opacity:.75;margin:3px 0", text)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], left: Iterable[str] = ()) -> Markup:
    """The columns in `left` hold text, and the others figures. A column with nothing in it is left out."""
    cells = [list(row) for row in rows]
    shown = [index for index in range(len(headings)) if any(row[index] is not None for row in cells)]
    styles = ["text-align:left" * (heading in left) for heading in headings]

    def line(tag: str, row: Sequence[object]) -> Markup:
        return element("tr", "", *(element(tag, styles[index], row[index]) for index in shown))

    head, body = element("thead", "", line("th", headings)), element("tbody", "", *(line("td", row) for row in cells))
    return element("table", "", head, body) if cells else Markup("")


def card(title: str, *parts: Markup) -> str:
    # The last two classes keep MathJax from typesetting a name that has dollar signs in it.
    content = element("div", "font-weight:600", title) + "".join(parts)
    return f'<div class="artemis-flow tex2jax_ignore mathjax_ignore"><style>{_STYLE}</style>{content}</div>'
