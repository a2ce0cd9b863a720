"""A diagnosis as HTML and as a DataFrame."""

import html
from typing import TYPE_CHECKING

from .._native.diagnosis import Diagnosis, QueueFinding
from .frames import _from_attributes
from .markup import AMBER, RED, Markup, card, element, note, tinted
from .text import printable

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_FINDINGS = 40
# Advice holds a command, which is of no use cut short.
_MOST_CHARACTERS = 2000


def _entry(label: str, colour: str, place: str, message: str, advice: str = "") -> Markup:
    message, advice = (Markup(html.escape(printable(text, _MOST_CHARACTERS))) for text in (message, advice))
    return element(
        "div",
        f"border-left:3px solid {colour};padding-left:9px;margin:8px 0;max-width:60em",
        element("div", "", tinted(label, colour), " ", place),
        element("div", "margin-top:3px", message),
        note(advice),
    )


def _finding(finding: QueueFinding) -> Markup:
    place = "every address" if finding.queue is None else f"queue {finding.queue}"
    return _entry(finding.code, RED, place, finding.message, finding.advice)


def diagnosis_html(diagnosis: Diagnosis, tally: str) -> str:
    entries = list(map(_finding, diagnosis.findings))
    entries += [_entry("too early to tell", AMBER, f"queue {name}", why) for name, why in diagnosis.undecided.items()]
    hidden = len(entries) - _MOST_FINDINGS
    return card(
        f"Diagnosis: {tally}",
        note(f"Artemis {diagnosis.version}, samples {diagnosis.interval:g} s apart"),
        *entries[:_MOST_FINDINGS],
        *([note(f"Not shown: {hidden:,}")] if hidden > 0 else []),
        *(note(f"Not checked: {sentence}") for sentence in diagnosis.unchecked),
    )


def diagnosis_dataframe(diagnosis: Diagnosis) -> "DataFrame":
    dtypes = {"code": "category"} | dict.fromkeys(("queue", "address", "message", "advice"), "string")
    return _from_attributes(diagnosis.findings, dtypes | {"figures": "object", "consumers": "object"})
