"""What each consumer case does. Most send one kind of traffic, and then see that the window is whole."""

import itertools
import statistics
import time
from collections.abc import Iterable, Sequence

from ... import Event, Message
from ..._notebook.text import counted
from ...packets import DeliverMessage
from ..case import Failed
from . import messages
from .bench import Bench
from .consumer import Consumer

SLOW_SECONDS = 0.05
POLL_PAUSE_SECONDS = 0.01
LATE_SECONDS = 0.5


def seconds_between(earlier: Event, later: Event) -> float:
    return (later.time or 0) - (earlier.time or 0)


def backlog(window: int) -> int:
    """Enough messages to overfill a small window. Without a buffer each takes a round trip, and fewer show as much."""
    return 12 if window > 1 else 4


def many_messages(bench: Bench, window: int) -> str:
    consumer = Consumer(bench, "receive", window)
    if window > 1:
        # More frames than a small window has bytes, so that a mistake of one byte a frame adds up to all of it.
        consumer.flood(messages.mixed(6_000, largest_body=max(window // 1_000, 150)), seconds=2)
    else:
        consumer.flood(messages.mixed(600))
    return consumer.settle()


def no_flow_control(bench: Bench, window: int) -> str:
    consumer = Consumer(bench, "receive", window)
    consumer.send([*messages.mixed(200), *messages.large_and_regular()])
    return consumer.settle()


def _use_up(consumer: Consumer, frame_sizes: Sequence[int]) -> None:
    consumer.send(map(messages.framed, frame_sizes))
    mistake = "its threshold for a refund is not reached by frames that use up all its credit, as with > in place of >="
    consumer.wait(lambda: consumer.account.balance > 0, mistake if consumer.account.balance == 0 else None)


def exact_fits(bench: Bench, window: int) -> str:
    consumer = Consumer(bench, "receive", window)
    half = window // 2
    for sizes in ([window + 1], [window - 1, 100], [window], [half] * 2, [window // 8] * 8, [half - 1, half + 1]):
        # Each round starts from a whole window, and so takes the balance to exactly 0, or to a byte either side.
        _use_up(consumer, sizes)
        seen = consumer.settle()
    return seen


def prompt_refunds(bench: Bench, window: int) -> str:
    consumer = Consumer(bench, "receive", window)
    consumer.send(messages.regular(window + 13 * number) for number in range(6))
    # Each frame uses up the window, so the next one leaves as the refund comes. The median excuses a busy machine.
    wait = statistics.median(itertools.starmap(seconds_between, itertools.pairwise(consumer.account.deliveries)))
    if wait > LATE_SECONDS * bench.client.full_patience / 5:
        raise Failed(f"The client refunds late: out of credit, it takes {wait:.2f} s to refund a frame it has read.")
    return f"a refund takes {wait * 1000:.1f} ms"


def no_prefetch(bench: Bench, window: int) -> str:
    consumer = Consumer(bench, "slow", window)
    early = []
    for _ in range(4):
        consumer.send([messages.regular(200), messages.regular(300)])
        consumer.wait(lambda: bench.unfinished == 0 and consumer.account.balance > 0)
        # The program sleeps between the two, so load can only make this gap longer.
        gap = seconds_between(*consumer.account.deliveries[-2:])
        if gap < 0.8 * SLOW_SECONDS and not consumer.account.was_ahead_at_last_delivery:
            early.append(gap)
        if len(early) == 2:
            raise consumer.failure(
                f"The client takes a message that it has not asked for: at window 0, it had credit for the next one "
                f"{min(early) * 1000:.1f} ms after the last, with the application busy for 50 ms. None was due before "
                "the next receive.",
                "it asks for a message as it hands one over, as at window 1",
            )
        bench.watch(lambda: False, 1.2 * SLOW_SECONDS)
    return "each message came after the sleep"


def bounded_buffer(bench: Bench, window: int) -> str:
    consumer, frame_size, count = Consumer(bench, "slow", window), 1_000, 80
    start = time.monotonic()
    bench.queue.send(messages.framed(frame_size), count=count)
    # What the window buys, the message in hand, and two more for acknowledgements that are on their way.
    allowed = window // frame_size + 4
    most_held = 0

    def has_taken_enough() -> bool:
        nonlocal most_held
        # A program that batches its acknowledgements still cannot have taken more than its sleeps allow.
        taken = max(count - bench.queue.message_count, int((time.monotonic() - start) / SLOW_SECONDS))
        most_held = max(most_held, len(consumer.account.deliveries) - taken)
        return most_held > allowed or bench.unfinished <= count - 10

    consumer.wait(has_taken_enough)
    if most_held > allowed:
        raise Failed(
            f"The buffer outgrows the window: the client held {most_held * frame_size:,} bytes that the application "
            f"had not taken, with a window of {window:,}. Likely mistake: it refunds a frame as it arrives, or more "
            f"than was charged. {consumer.account.statement()}"
        )
    return f"it held at most {counted(most_held, 'message')}"


def large_messages(bench: Bench, window: int, task: str) -> str:
    consumer = Consumer(bench, task, window)
    consumer.turn_to("large messages")
    consumer.send(messages.large_and_regular())
    consumer.flood(messages.short_large(120))
    return consumer.settle()


def expired_messages(bench: Bench, window: int) -> str:
    consumer = Consumer(bench, "slow", window)
    consumer.turn_to("expired messages")
    return _expire(consumer, messages.mixed(backlog(window), expiration=messages.soon()))


def expired_large_messages(bench: Bench, window: int) -> str:
    consumer = Consumer(bench, "slow", window)
    consumer.turn_to("expired large messages")
    return _expire(consumer, (messages.large(size, messages.soon()) for size in messages.LARGE_BODIES))


def _expire(consumer: Consumer, expiring: Iterable[Message]) -> str:
    # They expire during the sleep that follows the first.
    consumer.send([messages.regular(150), *expiring])
    return consumer.settle()


def rollbacks(bench: Bench, window: int) -> str:
    consumer = Consumer(bench, "rollback", window)
    consumer.send(messages.mixed(backlog(window) - 2, largest_body=max(window // 3, 700)))
    return _settle_rollbacks(consumer)


def rollbacks_in_large_messages(bench: Bench, window: int) -> str:
    consumer = Consumer(bench, "rollback", window)
    # Whether or not the program reads bodies, a large message behind the one that it takes is only partly delivered.
    consumer.send(messages.large_and_regular())
    return _settle_rollbacks(consumer)


def _settle_rollbacks(consumer: Consumer) -> str:
    return f"{consumer.settle()}, and {counted(consumer.account.counts['rollback'], 'rollback')}"


def _wait_for_polls(consumer: Consumer, count: int) -> None:
    def polls() -> int:
        return consumer.account.counts["force-delivery"]

    wanted = polls() + count
    if not consumer.bench.wait(lambda: polls() >= wanted, polls):
        raise consumer.failure(f"The client has stopped polling, after {polls()} force deliveries.")


def polls(bench: Bench, window: int) -> str:
    consumer = Consumer(bench, "poll", window)
    for count in (1, backlog(window)):
        _wait_for_polls(consumer, 5)
        consumer.send(messages.mixed(count))
    _wait_for_polls(consumer, 3)
    if window == 0:
        return _withdraws(consumer)
    return consumer.settle()


def empty_polls(bench: Bench, window: int) -> str:
    consumer = Consumer(bench, "poll", window)
    seen = _withdraws(consumer)
    if (peak := consumer.account.peak) > messages.SMALLEST_FRAME:
        raise consumer.failure(f"A poll had {peak:,} credits where 1 was due: that buys more than one message.")
    return seen


def _withdraws(consumer: Consumer) -> str:
    """A busy broker can read a reset and the next request together, so not every pause has to show."""
    start = len(consumer.account.events)
    for polls_made in range(5, 65, 5):
        _wait_for_polls(consumer, 5)
        if _pauses_without_credit(consumer.account.events[start:]) >= 4:
            return f"it had no credit between {polls_made} empty polls"
    left = [event.balance or 0 for event in consumer.account.events if event.detail == "marker"][-1]
    raise consumer.failure(
        "The client leaves credit behind after an empty poll, and so would take a message that it has not asked for: "
        f"the balance was {left:,} at the last marker, and stayed above 0 while the program slept. A credit of 0 was "
        "due."
    )


def _pauses_without_credit(events: Sequence[Event]) -> int:
    credits = [event for event in events if event.kind in ("grant", "reset")]
    return sum(
        (earlier.balance or 0) <= 0 and seconds_between(earlier, later) > POLL_PAUSE_SECONDS / 2
        for earlier, later in itertools.pairwise(credits)
    )


def idle_reconnects(bench: Bench, window: int) -> str:
    consumer = Consumer(bench, "reconnect", window)
    consumer.turn_to("reconnecting: a new consumer is owed nothing for the old one's messages")
    for _ in range(2):
        # Too little for most clients to refund, so the connection drops while they owe something.
        consumer.send([messages.regular(120)])
        consumer.wait(lambda: bench.unfinished == 0 and (window == -1 or consumer.account.balance > 0))
        bench.watch(lambda: False, SLOW_SECONDS)
        before = consumer.consumers_opened
        bench.broker.disconnect()
        consumer.expect_credit_after_reconnect(before)
        if (granted := consumer.account.balance) >= messages.SMALLEST_FRAME:
            _use_up(consumer, [min(granted, window)])
        consumer.send(messages.mixed(backlog(window)))
        consumer.settle()
    return "2 reconnects"


def busy_reconnects(bench: Bench, window: int) -> str:
    tap = bench.add_tap()
    consumer = Consumer(bench, "reconnect", window)
    # A refund that was on its way as the connection dropped may reach the new consumer. That is a race, unless the
    # client does it every time.
    consumer.most, rounds = 4 * window, 5
    for number in range(1, rounds + 1):
        before, cut = consumer.consumers_opened, tap.cut(DeliverMessage, nth=25)
        for message in messages.mixed(60):
            bench.queue.send(message)
        consumer.wait(lambda: cut.fired)  # noqa: B023
        consumer.expect_credit_after_reconnect(before)
        consumer.settle()
        if consumer.account.balance <= window:
            return counted(number, "reconnect")
    raise consumer.failure(
        f"The window grows with each of {rounds} reconnects: the balance reached {consumer.account.balance:,} where "
        f"{window:,} is the most. Nothing is due to a new consumer for what the old one was sent."
    )


def compressed_messages(bench: Bench, window: int, is_large: bool) -> str:
    consumer = Consumer(bench, "receive", window)
    consumer.turn_to("compressed messages")
    noise = range(110_000, 330_000, 37_000) if is_large else range(100, 3_000, 241)
    batch = [messages.compressed(size, is_large=is_large) for size in noise]
    before = consumer.account.charged
    consumer.send(batch)
    frames, bodies = consumer.account.charged - before, sum(len(message.body) for message in batch)
    inflated = sum(size + messages.PADDING for size in noise)
    consumer.excesses = {
        bodies: "it refunds a compressed message's frame, and then its body again",
        frames: "it refunds compressed messages twice",
        inflated: "it refunds a compressed message's frame, and then its inflated body as well",
        **dict.fromkeys((inflated - frames, inflated - bodies), "it refunds a compressed message by its inflated size"),
    }
    return consumer.settle()
