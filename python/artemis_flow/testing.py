"""Assertions that read the same on the engine and on a real broker, and show the credit ledger when they fail."""

from collections.abc import Sequence
from typing import TypeAlias

from . import (
    ArgumentError,
    ArtemisFlowError,
    Batch,
    Delivery,
    DeliveryKind,
    RemoteConsumer,
    RemoteSession,
    ServerConsumer,
    ServerSession,
)

__all__ = ["assert_balance", "assert_delivered", "assert_nothing_delivered"]

_LEDGER_LINES = 40
_Consumer: TypeAlias = ServerConsumer | RemoteConsumer
_Source: TypeAlias = _Consumer | ServerSession | RemoteSession
_Expected: TypeAlias = str | bytes | tuple[str, int] | tuple[int, str, int]


class _LedgerAssertionError(AssertionError):
    """Its message ends with a ledger, so the pytest plugin adds none."""


def assert_delivered(source: _Source, expected: int | Sequence[_Expected]) -> Batch[Delivery]:
    """Takes the deliveries of a consumer or a session, asserts that they are exactly these, and returns them.

    `expected` is a number of frames, or has an item for each frame: its kind, its body as bytes, `(kind, size)` or
    `(consumer_id, kind, size)`.
    """
    __tracebackhide__ = True
    if isinstance(expected, str | bytes):
        raise ArgumentError(f"expected must be a number or a list, such as [{expected!r}]")
    wanted = [] if isinstance(expected, int) else [_checked(item) for item in expected]
    deliveries = source.take_deliveries()
    if isinstance(expected, int):
        if len(deliveries) != expected:
            raise _failure(source, f"expected {expected} deliveries, got {len(deliveries)}: {deliveries}")
    elif len(deliveries) != len(wanted) or not all(map(_matches, deliveries, wanted)):
        raise _failure(source, f"expected {wanted}, got {deliveries}")
    return deliveries


def assert_nothing_delivered(source: _Source) -> None:
    """Asserts that a consumer or a session has no delivery to take. On a real broker it waits for quiet first."""
    __tracebackhide__ = True
    if deliveries := source.take_deliveries():
        raise _failure(source, f"expected no delivery, got {deliveries}")


def assert_balance(consumer: _Consumer, expected: int | None) -> None:
    """Asserts a consumer's balance. None stands for disabled flow control."""
    __tracebackhide__ = True
    if (balance := consumer.available_credits) != expected:
        raise _failure(consumer, f"expected a balance of {expected}, got {balance}")


def _checked(item: _Expected) -> _Expected:
    match item:
        case bytes():
            return item
        case (str(kind), int()) | (int(), str(kind), int()) | str(kind) if kind in list(DeliveryKind):
            return item if isinstance(item, str) else (*item,)
    raise ArgumentError(f"{item!r} is no kind of delivery, body, (kind, size) or (consumer_id, kind, size)")


def _matches(delivery: Delivery, item: _Expected) -> bool:
    if isinstance(item, bytes):
        return delivery.body == item
    return item in (delivery.kind, (delivery.kind, delivery.size), (delivery.consumer_id, delivery.kind, delivery.size))


def _failure(source: _Source, complaint: str) -> AssertionError:
    consumers = source.consumers if isinstance(source, ServerSession | RemoteSession) else [source]
    try:
        reasons = [f"consumer {consumer.consumer_id}: {consumer.why_not_receiving()}" for consumer in consumers]
    except ArtemisFlowError as error:
        reasons = [str(error)]
    return _LedgerAssertionError("\n".join([complaint, *reasons, source.trace.ledger(last=_LEDGER_LINES)]))
