"""The kinds of delivered frame."""

from enum import StrEnum


class DeliveryKind(StrEnum):
    """What a delivered frame is. Each member equals its string."""

    MESSAGE = "message"
    LARGE = "large"
    CHUNK = "chunk"
    MARKER = "marker"

    def __repr__(self) -> str:
        # Keeps failed comparisons of (id, kind, size) readable.
        return repr(self.value)
