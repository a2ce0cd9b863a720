"""Test the credit-based flow control of Apache ActiveMQ Artemis's Core protocol."""

from . import _audit, _servers, _simulation, packets, properties
from ._audit import *  # noqa: F403
from ._delivery_kind import DeliveryKind
from ._errors import (
    ArgumentError,
    ArgumentTypeError,
    ArtemisFlowError,
    AuthenticationError,
    BrokerError,
    ClosedError,
    ConnectError,
    ConnectionLostError,
    CreditAfterDisableError,
    DecodeError,
    OutOfRangeError,
    ProtocolError,
    UnsupportedError,
    WaitTimeoutError,
)
from ._native.batch import Batch
from ._native.client import RemoteConsumer, RemoteQueue, RemoteSession, connect
from ._native.engine import Delivery, Queue, ServerConsumer, ServerSession, Stall
from ._native.message import Message
from ._native.packets import FlowCreditMessage, FrameDecoder
from ._native.trace import Event, Totals, Trace
from ._servers import *  # noqa: F403
from ._simulation import *  # noqa: F403

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "ArtemisFlowError",
    "AuthenticationError",
    "Batch",
    "BrokerError",
    "ClosedError",
    "ConnectError",
    "ConnectionLostError",
    "CreditAfterDisableError",
    "DecodeError",
    "Delivery",
    "DeliveryKind",
    "Event",
    "FlowCreditMessage",
    "FrameDecoder",
    "Message",
    "OutOfRangeError",
    "ProtocolError",
    "Queue",
    "RemoteConsumer",
    "RemoteQueue",
    "RemoteSession",
    "ServerConsumer",
    "ServerSession",
    "Stall",
    "Totals",
    "Trace",
    "UnsupportedError",
    "WaitTimeoutError",
    "connect",
    "packets",
    "properties",
]
__all__ += _audit.__all__
__all__ += _servers.__all__
__all__ += _simulation.__all__
