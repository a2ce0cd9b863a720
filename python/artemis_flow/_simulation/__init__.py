"""The Java client's half of flow control, and simulation."""

from .client import ClientConsumer
from .costs import Costs
from .measure import Measurement, measure_costs
from .result import ConsumerResult, Latency, SimulationResult
from .run import SimulatedConsumer, simulate
from .windows import SweepResult, sweep

__all__ = [
    "ClientConsumer",
    "ConsumerResult",
    "Costs",
    "Latency",
    "Measurement",
    "SimulatedConsumer",
    "SimulationResult",
    "SweepResult",
    "measure_costs",
    "simulate",
    "sweep",
]
