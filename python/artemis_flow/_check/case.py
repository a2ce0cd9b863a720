"""What a case is, how it ends other than by passing, and how cases are chosen."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._errors import ArgumentError
from .._native.trace import Trace


@dataclass(frozen=True)
class Case:
    """One numbered check. Its `id` never changes its meaning, and is also its `str()`."""

    id: str
    title: str
    requirement: str
    # Takes the bench that the runner opened for it. It passes by returning, perhaps with a line on what it saw.
    _play: Callable[[Any], str | None] = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.id


class Verdict(Exception):
    """Ends a case. The case, or its bench on the way out, may add the evidence."""

    def __init__(self, message: str, *, trace: Trace | None = None, output: str = "") -> None:
        super().__init__(message)
        self.trace, self.output = trace, output
        self.ledger = ""


class Failed(Verdict):
    """The subject broke the requirement."""


class Skipped(Verdict):
    """The case does not apply to the subject."""


class CannotJudge(Verdict):
    """The subject never got as far as the requirement."""


class CannotGoOn(CannotJudge):
    """The same, and no later case would fare better."""


def choose(cases: Sequence[Case], names: Case | str | Iterable[Case | str] | None) -> list[Case]:
    """The cases with these ids, in their own order. `C4` stands for every `C4.n`, and None for all."""
    if names is None:
        return list(cases)
    wanted = [str(name) for name in ([names] if isinstance(names, Case | str) else names)]
    if not wanted:
        raise ArgumentError("no case was chosen")

    def is_named(case: Case, name: str) -> bool:
        return f"{case.id}.".startswith(f"{name.upper()}.")

    for name in wanted:
        if not any(is_named(case, name) for case in cases):
            raise ArgumentError(f"there is no case {name!r}; the ids are {', '.join(map(str, cases))}")
    return [case for case in cases if any(is_named(case, name) for name in wanted)]
