"""Broker and Tap."""

from ._native.servers import Broker, Fault, Tap

__all__ = ["Broker", "Fault", "Tap"]
