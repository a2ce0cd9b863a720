"""The list that each file of cases adds to."""

from collections.abc import Callable

from ..case import Case
from .bench import Bench

_Play = Callable[[Bench], str | None]
CASES: list[Case] = []


def case(number: str, title: str, requirement: str) -> Callable[[_Play], _Play]:
    """The first part of the number is that of the rule."""

    def add(play: _Play) -> _Play:
        CASES.append(Case(f"B{number}", title, requirement, play))
        return play

    return add
