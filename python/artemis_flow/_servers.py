"""Broker and Tap."""

__all__: list[str] = []
