"""The Java client's half of flow control, and simulation."""

from .client import ClientConsumer
from .result import ConsumerResult, Latency, SimulationResult
from .run import SimulatedConsumer, simulate
from .windows import SweepResult, sweep

__all__ = [
    "ClientConsumer",
    "ConsumerResult",
    "Latency",
    "SimulatedConsumer",
    "SimulationResult",
    "SweepResult",
    "simulate",
    "sweep",
]
