"""What the broker's trace says of one consumer. The balances are the broker's own."""

import math
from collections import Counter
from dataclasses import dataclass, field

from ... import Event
from ..._notebook.text import counted

_NOUNS = {"message": "message", "large": "large-message header", "chunk": "chunk"}


@dataclass
class Account:
    session: int = -1
    consumer_id: int = -1
    is_open: bool = False
    balance: int = 0
    unlimited: bool = False
    grants: list[int] = field(default_factory=list)
    deliveries: list[Event] = field(default_factory=list)
    charged: int = 0
    # The highest balance. Credit that is given ahead for the rest of a large message does not count.
    peak: int = 0
    # An empty poll's reset can cross a message and forgive its debt. A right client is then ahead until its next one.
    is_ahead: bool = False
    was_ahead_at_last_delivery: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    events: list[Event] = field(default_factory=list)

    def take(self, event: Event) -> None:
        """Takes an event of this consumer, or of its session."""
        kind = event.kind
        self.counts[kind] += 1
        self.events.append(event)
        self.unlimited |= event.unlimited
        if kind == "reset":
            self.is_ahead = self.balance < 0 and self.counts["force-delivery"] > 0
        if event.balance is not None:
            self.balance = event.balance
        if kind == "grant":
            self.grants.append(event.credits or 0)
            if not self.deliveries or self.deliveries[-1].detail == "message":
                self.peak = max(self.peak, self.balance)
        elif kind == "delivery" and event.detail != "marker":
            self.deliveries.append(event)
            self.was_ahead_at_last_delivery = self.is_ahead
            self.charged += event.size or 0
        elif kind in ("close", "close-session"):
            self.is_open = False

    @property
    def lump(self) -> int:
        """What every refund is a multiple of. A client that pays in fixed lumps may owe anything less for good."""
        return math.gcd(*self.grants[1:]) if len(self.grants) > 2 else 1

    def statement(self) -> str:
        """What was charged and what was given, as a sentence."""
        kinds = Counter(event.detail for event in self.deliveries)
        frames = ", ".join(counted(kinds[kind], noun) for kind, noun in _NOUNS.items() if kinds[kind])
        first, *later = self.grants or [0]
        given = f"{sum(later):,} in {counted(len(later), 'packet')}" if later else "nothing"
        others = {"expire": "expired message", "rollback": "rollback", "force-delivery": "poll", "reset": "reset"}
        besides = ", ".join(counted(self.counts[kind], noun) for kind, noun in others.items() if self.counts[kind])
        return (
            f"The broker charged {self.charged:,} bytes for {frames or 'no frame'}; the client granted {first:,} at "
            f"first and {given} since{f' (with {besides})' if besides else ''}."
        )
