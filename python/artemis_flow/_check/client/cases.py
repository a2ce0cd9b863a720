"""The numbered cases for a client. An id never changes its meaning, so a new case takes a new number."""

from collections.abc import Callable
from functools import partial

from ..case import Case
from . import consuming, producing

SMALL, DEFAULT = 4_096, 1_048_576
PRODUCER_DEFAULT = 65_536

_read = partial(consuming.large_messages, task="receive")
_unread = partial(consuming.large_messages, task="skip")
_compressed = partial(consuming.compressed_messages, is_large=False)
_compressed_large = partial(consuming.compressed_messages, is_large=True)


def _cases(play: Callable[..., str], title: str, requirement: str, windows: dict[str, int]) -> list[Case]:
    return [
        Case(number, f"{title}, window {window}", requirement, partial(play, window=window))
        for number, window in windows.items()
    ]


CASES = [
    *_cases(
        consuming.many_messages,
        "Many messages",
        "A consumer grants its window, and refunds each frame's whole size, length prefix included, once.",
        {"C1.1": SMALL, "C1.2": DEFAULT, "C1.3": 1},
    ),
    *_cases(
        consuming.many_messages,
        "Many messages",
        "At window 0 a consumer pays off each message, and has credit for just one while the application waits.",
        {"C1.4": 0},
    ),
    *_cases(
        consuming.no_flow_control,
        "No flow control",
        "At window -1 a consumer sends a credit of -1, and no other credit after it.",
        {"C1.5": -1},
    ),
    *_cases(
        consuming.exact_fits,
        "Frames that use up the window exactly",
        "The broker sends nothing at a balance of 0, so a refund is due by then.",
        {"C1.6": SMALL},
    ),
    *_cases(
        consuming.prompt_refunds,
        "Refunds come in time",
        "A consumer that is out of credit refunds as soon as the application has taken its messages.",
        {"C1.7": SMALL},
    ),
    *_cases(
        consuming.no_prefetch,
        "A slow application",
        "At window 0 a consumer has no credit while the application is busy.",
        {"C2.1": 0},
    ),
    *_cases(
        consuming.bounded_buffer,
        "A slow application",
        "A frame is refunded when the application takes it, so that the buffer stays within the window.",
        {"C2.2": SMALL},
    ),
    *_cases(
        _read,
        "Large messages, read",
        "A large message's header and each of its chunks are refunded, without waiting for the rest of it.",
        {"C3.1": SMALL, "C3.2": DEFAULT, "C3.3": 1, "C3.4": 0},
    ),
    *_cases(
        _unread,
        "Large messages, unread",
        "The chunks of a body that the application does not read are refunded too.",
        {"C4.1": SMALL, "C4.2": DEFAULT, "C4.3": 1, "C4.4": 0},
    ),
    *_cases(
        consuming.expired_messages,
        "Messages expire in the buffer",
        "A message that is discarded as expired is refunded, and at window 0 another is asked for.",
        {"C5.1": SMALL, "C5.2": 0},
    ),
    *_cases(
        consuming.expired_large_messages,
        "Large messages expire in the buffer",
        "The header and every chunk of an expired large message are refunded (ARTEMIS-4141).",
        {"C5.3": SMALL, "C5.4": DEFAULT, "C5.5": 0},
    ),
    *_cases(
        consuming.rollbacks,
        "Rollback",
        "The broker refunds nothing on rollback, so the client refunds the buffer that it drops, once (HORNETQ-111).",
        {"C6.1": SMALL, "C6.2": DEFAULT, "C6.3": 1, "C6.4": 0, "C6.5": -1},
    ),
    *_cases(
        consuming.rollbacks_in_large_messages,
        "Rollback in the middle of a large message",
        "What has come of a large message is refunded on rollback, and the broker starts it again from its header.",
        {"C6.6": SMALL, "C6.7": DEFAULT},
    ),
    *_cases(
        consuming.empty_polls,
        "Polling an empty queue",
        "At window 0 a poll that finds nothing takes its credit back with a credit of 0 (HORNETQ-385).",
        {"C7.1": 0},
    ),
    *_cases(
        consuming.polls,
        "Polling",
        "Polls get every message and leave the window as it was: a marker is not charged, so it is not refunded.",
        {"C7.2": 0, "C7.3": SMALL, "C7.4": 1, "C7.5": -1},
    ),
    *_cases(
        consuming.idle_reconnects,
        "Reconnecting while idle",
        "A re-created consumer starts at 0 and is owed nothing: it needs its first credit again (HORNETQ-522).",
        {"C8.1": SMALL, "C8.2": 1, "C8.3": 0, "C8.4": -1},
    ),
    *_cases(
        consuming.busy_reconnects,
        "Reconnecting with a backlog",
        "A consumer goes on after its connection drops, and does not refund what the old connection delivered.",
        {"C8.5": SMALL},
    ),
    *_cases(
        _compressed,
        "Compressed messages",
        "A compressed message is refunded once, by the size of its frame (ARTEMIS-5616).",
        {"C9.1": SMALL},
    ),
    *_cases(
        _compressed_large,
        "Compressed large messages",
        "A compressed large message is refunded by the sizes of its frames, whatever it inflates to.",
        {"C9.2": DEFAULT},
    ),
    *_cases(
        producing.waits_for_credit,
        "A producer waits for credit",
        "A producer asks for credit, and sends nothing until it is granted.",
        {"C10.1": PRODUCER_DEFAULT},
    ),
    *_cases(
        producing.keeps_within_credit,
        "A producer keeps within its credit",
        "A producer spends each message's encoded size, sends no more than it was granted, and does not hoard.",
        {"C10.2": PRODUCER_DEFAULT},
    ),
    *_cases(
        producing.goes_on_after_blocks,
        "A producer goes on after a block",
        "A producer waits while its request is held, and sends again once it is granted.",
        {"C10.3": SMALL},
    ),
    *_cases(
        producing.outgrows_its_window,
        "A message is larger than the producer's window",
        "A producer asks for enough credit for its message, however small its window.",
        {"C10.4": 500},
    ),
]
