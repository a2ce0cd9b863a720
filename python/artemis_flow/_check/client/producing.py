"""What each producer case does. Artemis does not check what a producer spends, so a wrong one fills a full address."""

import time
from collections.abc import Callable

from ... import Event
from ..._notebook.text import counted
from ..case import Failed
from .bench import QUEUE, Bench

BLOCK_SECONDS = 0.15
FLOOD_SECONDS = 2.0
BODY_SIZE = 1_000
# The most that a frame adds to its message. A producer may count that too, and so never spends those credits.
FRAME_OVERHEAD = 26


class Producer:
    """Starts the program on the task `send`, and holds what it sends against what it was granted."""

    def __init__(self, bench: Bench, window: int, *, may_overdraw: bool = False) -> None:
        self.bench, self.window, self._may_overdraw = bench, window, may_overdraw
        self.requests = self.grants = self.granted = self.sent = self.spent = self.size = 0
        self._worst_debt = 0
        bench.on_event = self._take
        bench.start("send", window, lambda: self.requests, lambda: f"neither asked nor sent anything on {QUEUE!r}")

    @property
    def balance(self) -> int:
        return self.granted - self.spent

    def _take(self, event: Event) -> None:
        if event.detail != QUEUE:
            return
        if event.kind == "producer-request":
            self.requests += 1
            if (event.credits or 0) < 0:
                raise Failed(
                    f"The client sent what breaks the broker: a request for {event.credits:,} credits, which Artemis "
                    f"grants as it is. {self.statement()}"
                )
        elif event.kind == "producer-grant":
            self.grants += 1
            self.granted += event.credits or 0
            # The Java client asks for half a window, or one message, while it may still have as much.
            if self.balance - self.sent * FRAME_OVERHEAD > 3 * max(self.window, self.size or 2 * BODY_SIZE):
                raise Failed(
                    f"The producer's window grows: it holds {self.balance:,} credits, with which it would go on "
                    f"sending to a full address. Likely mistake: it asks for more than it spends. {self.statement()}"
                )
        elif event.kind == "send":
            self.size = event.size or 0
            self.sent += 1
            self.spent += self.size
            if self.balance < -self.size * self._may_overdraw:
                self._worst_debt = max(self._worst_debt, -self.balance)
            if not self.requests:
                raise self._overspending("it sends without asking for credit")
            if not self.grants:
                raise self._overspending("it does not wait for the answer to its first request")
            # A smaller debt may come of counting a message as too little, which shows once the producer is at rest.
            if self._worst_debt and (self.sent - 1) * BODY_SIZE > self.granted:
                is_asking = self.requests > self.grants
                raise self._overspending(f"it goes on when its credit is spent{', while it asks for more' * is_asking}")

    def _overspending(self, mistake: str) -> Failed:
        excess = counted(max(self._worst_debt, -self.balance), "byte")
        return Failed(f"The producer sent {excess} more than its credit. Likely mistake: {mistake}. {self.statement()}")

    def _miscount(self) -> str:
        """At rest, a producer believes that it has less than one message's credit left."""
        if self.granted // BODY_SIZE == self.sent and self.balance <= -self.size:
            return f"it counts a message as its body size, {BODY_SIZE:,}"
        if self.balance > -self.size:
            return "it sends while it has any credit at all, or counts a message as a little less than its encoded size"
        about = "about " * (self.sent < self.size)
        return f"it counts each message {about}{counted(self.size - self.granted // self.sent, 'byte')} short"

    def statement(self) -> str:
        each = f" of {self.size:,} bytes, {self.spent:,} in all" if self.sent else ""
        return (
            f"With a window of {self.window:,} it made {counted(self.requests, 'request')}, was granted "
            f"{self.granted:,}, and sent {counted(self.sent, 'message')}{each}."
        )

    def wait(self, is_done: Callable[[], object], occasion: str = "") -> None:
        patience = self.bench.client.patience
        if not self.bench.wait(is_done, lambda: self.sent):
            is_short = self.balance < (self.size or BODY_SIZE)
            state = "too few for a message, and has not asked for enough" if is_short else "and has not used them"
            raise Failed(
                f"The producer stalls{occasion}: for {patience:.2g} s it has had {self.balance:,} credits, {state}. "
                f"{self.statement()}{self.bench.remark()}"
            )

    def send_more(self, count: int, occasion: str = "") -> None:
        """Waits for this many more messages, or from a slow client, for at least five."""
        start, deadline = self.sent, time.monotonic() + FLOOD_SECONDS
        self.wait(lambda: self.sent - start >= (count if time.monotonic() < deadline else 5), occasion)

    def block(self) -> None:
        """Holds back credit until the producer has asked for more, and has come to rest."""
        self.bench.broker.block_producers(QUEUE)
        sent = -1
        while sent != self.sent:
            self.wait(lambda: self.requests > self.grants)
            sent = self.sent
            self.bench.watch(lambda: False, BLOCK_SECONDS)
        if self._worst_debt:
            raise self._overspending(self._miscount())


def waits_for_credit(bench: Bench, window: int) -> str:
    bench.broker.block_producers(QUEUE)
    producer = Producer(bench, window)
    producer.block()
    bench.broker.release_producers(QUEUE)
    producer.send_more(5, " after its first request was granted late")
    return "it sent nothing until it was granted credit"


def keeps_within_credit(bench: Bench, window: int) -> str:
    producer = Producer(bench, window)
    # At rest a right producer has less than one message's credit left, so this many show a mistake of one byte each.
    producer.send_more(3_000)
    producer.block()
    return producer.statement()


def goes_on_after_blocks(bench: Bench, window: int) -> str:
    producer = Producer(bench, window)
    producer.send_more(20)
    for _ in range(2):
        producer.block()
        bench.broker.release_producers(QUEUE)
        producer.send_more(50, " after a block")
    return producer.statement()


def outgrows_its_window(bench: Bench, window: int) -> str:
    # It may ask for the whole message, or run into debt by one.
    producer = Producer(bench, window, may_overdraw=True)
    producer.send_more(500, " on a message that is larger than its window")
    producer.block()
    return producer.statement()
