"""Test the credit-based flow control of Apache ActiveMQ Artemis's Core protocol."""

import typing as _typing

from . import packets, properties
from ._delivery_kind import DeliveryKind
from ._errors import (
    ArgumentError,
    ArgumentTypeError,
    ArtemisFlowError,
    AuditAssertionError,
    AuthenticationError,
    BrokerError,
    CaptureError,
    ClosedError,
    ConnectError,
    ConnectionLostError,
    CreditAfterDisableError,
    DecodeError,
    MissingExtraError,
    OutOfRangeError,
    ProtocolError,
    UnsupportedError,
    WaitTimeoutError,
)
from ._native.audit import ConsumerSummary, Finding, Report, audit
from ._native.batch import Batch
from ._native.client import RemoteConsumer, RemoteQueue, RemoteSession, connect
from ._native.engine import Delivery, Queue, ServerConsumer, ServerSession, Stall
from ._native.message import Message
from ._native.packets import FlowCreditMessage, FrameDecoder
from ._native.servers import Broker, Fault, Tap
from ._native.trace import Event, Totals, Trace

# The simulation's imports would slow the start of every command, so they wait for its first use.
if _typing.TYPE_CHECKING:
    from ._simulation import (
        ClientConsumer,
        ConsumerResult,
        Latency,
        SimulatedConsumer,
        SimulationResult,
        SweepResult,
        simulate,
        sweep,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import _simulation

        return getattr(_simulation, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "ArtemisFlowError",
    "AuditAssertionError",
    "AuthenticationError",
    "Batch",
    "Broker",
    "BrokerError",
    "CaptureError",
    "ClientConsumer",
    "ClosedError",
    "ConnectError",
    "ConnectionLostError",
    "ConsumerResult",
    "ConsumerSummary",
    "CreditAfterDisableError",
    "DecodeError",
    "Delivery",
    "DeliveryKind",
    "Event",
    "Fault",
    "Finding",
    "FlowCreditMessage",
    "FrameDecoder",
    "Latency",
    "Message",
    "MissingExtraError",
    "OutOfRangeError",
    "ProtocolError",
    "Queue",
    "RemoteConsumer",
    "RemoteQueue",
    "RemoteSession",
    "Report",
    "ServerConsumer",
    "ServerSession",
    "SimulatedConsumer",
    "SimulationResult",
    "Stall",
    "SweepResult",
    "Tap",
    "Totals",
    "Trace",
    "UnsupportedError",
    "WaitTimeoutError",
    "audit",
    "connect",
    "packets",
    "properties",
    "simulate",
    "sweep",
]
