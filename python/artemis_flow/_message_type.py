"""Names for the `message_type` of a message."""

from enum import IntEnum


class MessageType(IntEnum):
    """How JMS reads a message's body. Each member equals its number on the wire."""

    DEFAULT = 0
    OBJECT = 2
    TEXT = 3
    BYTES = 4
    MAP = 5
    STREAM = 6
    EMBEDDED = 7
    LARGE_EMBEDDED = 8
