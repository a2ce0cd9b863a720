"""Feeds the program's consumer, and judges its window by the balance that the broker is left with."""

import itertools
import time
from collections.abc import Callable, Iterable

from ... import Event, Message, audit
from ..._notebook.text import counted
from ..case import Failed
from . import messages
from .account import Account
from .bench import QUEUE, Bench

LAST_WORD_SECONDS = 0.02


class Consumer:
    """Starts the program on a consuming task, and waits for its first credit."""

    def __init__(self, bench: Bench, task: str, window: int) -> None:
        self.bench, self.task, self.window = bench, task, window
        self.account = Account()
        self.consumers_opened = 0
        # The least and the most that the balance may be once all is refunded.
        self.least = self.most = max(window, 1)
        # What the case is about, once other traffic has been ruled out; and the mistakes behind certain excesses.
        self.suspect: str | None = None
        self.excesses: dict[int, str] = {}
        self._started_sessions: set[int] = set()
        self._stray_credit: Event | None = None
        bench.on_event = self._take
        bench.start(task, window, lambda: self.account.session in self._started_sessions, self._lack)
        self._expect_first_credit()

    def _lack(self) -> str:
        return "did not start its session" if self.consumers_opened else f"made no consumer on the queue {QUEUE!r}"

    def _take(self, event: Event) -> None:
        kind, account = event.kind, self.account
        if kind == "open" and event.detail == QUEUE:
            self.account = Account(event.session, event.consumer_id or 0, is_open=True)
            self.consumers_opened += 1
        elif kind == "start":
            self._started_sessions.add(event.session)
        elif kind == "dropped-credit":
            self._stray_credit = event
        elif event.session == account.session and event.consumer_id in (None, account.consumer_id):
            account.take(event)
            if kind == "disable" and self.window != -1:
                raise self.failure(
                    f"The window of {self.window:,} is gone: the client sent a credit of -1, which turns flow control "
                    "off for good."
                )
            if kind == "failed-credit" and self.window == -1:
                raise Failed(
                    f"The client sent what breaks the broker: a credit of {event.credits:,} after its -1, where none "
                    "was due. Artemis throws on that, and fails the session's next commit."
                )

    def _expect_first_credit(self) -> None:
        account = self.account
        if self.window == -1:
            if not self.try_wait(lambda: account.unlimited):
                raise Failed(f"The client granted {account.balance:,} where -1 was due.{self._remarks()}")
            return
        if self.window == 0 and self.task == "poll":
            return
        if not self.try_wait(lambda: account.peak >= self.least):
            due = f"its window of {self.window:,}" if self.window else "a request of 1"
            raise Failed(f"The client began with {account.peak:,} credits where {due} was due.{self._remarks()}")
        if self.window == 0:
            self.most = min(account.peak, messages.SMALLEST_FRAME)
        if account.peak > self.most:
            due = f"its window is {self.window:,}" if self.window else "1 was due: that buys more than one message"
            raise Failed(f"The client began with {account.peak:,} credits where {due}.")

    def expect_credit_after_reconnect(self, consumers_before: int) -> None:
        """A new consumer may get as little as half the window, which is what the Java client gives it."""

        def is_back() -> bool:
            return self.consumers_opened > consumers_before and self.account.session in self._started_sessions

        if not self.bench.watch(is_back, seconds := 2 * self.bench.client.patience):
            self.bench.client.stalls += 1
            raise Failed(f"The client had no started consumer {seconds:.3g} s after its connection dropped.")
        account, due = self.account, max(self.window // 2, 1)
        if not self.try_wait(lambda: account.unlimited or (self.window != -1 and sum(account.grants) >= due)):
            given = f"only {sum(account.grants):,}" if account.grants else "nothing"
            wanted = {-1: "-1", 0: "a request of 1", 1: "1"}.get(self.window, f"{due:,} to {self.window:,}")
            raise Failed(
                f"After a reconnect the client granted {given} to its new consumer, which starts at 0, "
                f"where {wanted} was due.{self._remarks()}"
            )
        self.least = min(max([due, *account.grants[:1]]), max(self.window, 1))

    def try_wait(self, is_done: Callable[[], object]) -> bool:
        # Polls and resets are no progress: a stalled client can go on with them for ever.
        return self.bench.wait(is_done, lambda: (self.account.charged, self.bench.unfinished))

    def wait(self, is_done: Callable[[], object], mistake: str | None = None) -> None:
        """Waits for as long as messages move. `mistake` is the likely cause, should the credit run out."""
        patience = self.bench.client.patience
        if not self.try_wait(is_done):
            raise self._standstill(patience, mistake)

    def send(self, batch: Iterable[Message]) -> None:
        """Sends these, and waits until the last of them has begun to be delivered."""
        for message in batch:
            self.bench.queue.send(message)
        self.wait(lambda: self.bench.waiting == 0)

    def flood(self, supply: Iterable[Message], seconds: float = 0.3) -> None:
        """Sends ever larger backlogs. A client that is slow, or short of processor time, is spared the rest."""
        supply, start, sent, count = iter(supply), time.monotonic(), 0, 8
        while count > 0 and not self._has_grown() and (batch := list(itertools.islice(supply, count))):
            self.send(batch)
            sent, elapsed = sent + len(batch), time.monotonic() - start
            count = min(2 * sent, int((seconds - elapsed) * sent / max(elapsed, 0.001)))

    def settle(self) -> str:
        """Makes the client refund all that it owes, and fails unless its window is then whole.

        What a client owes cannot be told from what it has lost, since it may refund at any share of its window. But a
        frame larger than the window passes every threshold, so after one the balance must be the window, to the byte.
        """
        self.send([messages.regular(max(self.window, 0) + extra) for extra in (211, 100)])
        self.wait(lambda: self.bench.waiting == 0 and self._is_settled())
        # A second refund for the last frame would follow the first at once.
        self.bench.watch(lambda: False, LAST_WORD_SECONDS * (10 if self._has_grown() else 1))
        if self._has_grown():
            raise self._growth()
        return f"{counted(len(self.account.deliveries), 'frame')} of {self.account.charged:,} bytes"

    def turn_to(self, suspect: str) -> None:
        """Sees that plain messages are refunded right, so that what goes wrong from here on is down to `suspect`."""
        self.settle()
        self.suspect = suspect

    def _is_settled(self) -> bool:
        # A program that polls need not acknowledge.
        account, is_finished = self.account, self.bench.unfinished == 0 or self.task == "poll"
        if self.window == -1 or self._has_grown():
            return is_finished
        # A rollback brings a message back after it was refunded.
        if self.task == "rollback" and not is_finished:
            return False
        return account.is_open and max(self.least - account.lump, 0) < account.balance <= self.most

    def _has_grown(self) -> bool:
        # A reset that crosses a message forgives its debt, so a right client at window 0 is ahead until its next one.
        if self.window == -1 or (self.window == 0 and self.account.counts["force-delivery"]):
            return False
        return self.account.peak > self.most

    def _growth(self) -> Failed:
        balance = max(self.account.balance, self.account.peak)
        return self.failure(
            f"The window grows: the balance reached {balance:,} where {self.most:,} is the most, "
            f"so the client gave {counted(balance - self.most, 'byte')} too many.",
            self.excesses.get(balance - self.most),
        )

    def _standstill(self, seconds: float, mistake: str | None) -> Failed:
        account, bench = self.account, self.bench
        if not account.is_open:
            return self.failure(f"The client closed its consumer with {counted(bench.waiting, 'message')} to go.")
        if self._has_grown() or account.balance > self.most:
            return self._growth()
        due, held = self.least - account.balance, bench.unfinished - bench.waiting
        holding = f" It has not acknowledged {counted(held, 'message')}." if held else ""
        if not account.unlimited and account.balance <= 0:
            return self.failure(
                f"The client stalls: its balance has been {account.balance:,} for {seconds:.2g} s, with "
                f"{counted(bench.waiting, 'message')} waiting and {counted(due, 'byte')} of credit due.{holding}",
                mistake,
            )
        if not account.unlimited and due > 0 and not bench.waiting:
            return self.failure(
                f"The window shrinks: with every refund due, the balance is {account.balance:,} where it should be "
                f"{self.least:,}, so the client is {counted(due, 'byte')} short.{holding}"
            )
        stopped = account.counts["stop"] and account.events[-1].kind in ("stop", "rollback")
        cause = "it has left its session stopped" if stopped or bench.waiting else "it has credit"
        return self.failure(f"The client stalls: {cause}, and nothing has moved for {seconds:.2g} s.{holding}")

    def failure(self, complaint: str, mistake: str | None = None) -> Failed:
        """The complaint, with the figures behind it and the mistake that they point to."""
        account, window = self.account, self.window if self.consumers_opened == 1 else None
        summaries = audit(self.bench.broker.trace, window=window).consumers
        mistakes = {(each.session, each.consumer_id): each._mistake for each in summaries}
        mistake = mistake or mistakes.get((account.session, account.consumer_id))
        reconnects = f" This is its consumer number {self.consumers_opened}." * (self.consumers_opened > 1)
        scope = f" Plain messages were right, so the mistake is with {self.suspect}." if self.suspect else ""
        guess = f" Likely mistake: {mistake}." if mistake else scope
        return Failed(f"{complaint}{guess} {account.statement()}{reconnects}{self._remarks()}")

    def _remarks(self) -> str:
        remarks = [self.bench.remark()]
        if stray := self._stray_credit:
            remarks.append(
                f" It sent a credit of {stray.credits:,} for consumer {stray.consumer_id}, which does not exist; "
                f"its consumer is {self.account.consumer_id}."
            )
        if self.window > 0 and self.account.counts["reset"]:
            remarks.append(" It sent a credit of 0, which sets the balance to 0.")
        if (lowest := min(self.account.grants, default=0)) < 0:
            remarks.append(f" It sent a credit of {lowest:,}, which is taken off the balance.")
        return "".join(remarks)
