"""Hypothesis strategies for credit values, messages and packets. Each favours the boundaries."""

from typing import Any

try:
    from hypothesis import strategies as st
except ModuleNotFoundError as _error:
    _error.add_note("artemis_flow.strategies needs Hypothesis: pip install hypothesis")
    raise

from . import FlowCreditMessage, Message
from . import packets as _packets
from .properties import Byte, Char, Float, Int, Short

__all__ = ["credits", "flow_credit_messages", "messages", "packets", "property_values"]


def _signed(bits: int) -> st.SearchStrategy[int]:
    least, most = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    return st.sampled_from([0, 1, -1, 2, -2, most, most - 1, least, least + 1]) | st.integers(least, most)


_NAMES = st.text(max_size=12)
# A Java string changes its encoding at 9 and at 4095 units.
_JAVA_STRINGS = st.text(max_size=20) | st.builds(
    str.__mul__, st.sampled_from("aé€"), st.sampled_from([8, 9, 4094, 4095])
)


def credits() -> st.SearchStrategy[int]:
    """Any 32-bit credit: reset, disable, the values that wrap a balance, and amounts near the size of a frame."""
    return _signed(32) | st.integers(1, 4096)


def flow_credit_messages(consumer_ids: st.SearchStrategy[int] | None = None) -> st.SearchStrategy[FlowCreditMessage]:
    """Flow-credit packets, for any consumer or for those of `consumer_ids`."""
    return st.builds(FlowCreditMessage, _signed(64) if consumer_ids is None else consumer_ids, credits(), _signed(64))


def property_values() -> st.SearchStrategy[Any]:
    """A value of any Core property type."""
    return st.one_of(
        st.none(),
        st.booleans(),
        _signed(8).map(Byte),
        _signed(16).map(Short),
        _signed(32).map(Int),
        _signed(64),
        st.floats(width=32).map(Float),
        st.floats(),
        st.characters(max_codepoint=0xFFFF).map(Char),
        st.text(max_size=20),
        st.binary(max_size=20),
    )


def messages(*, max_body_size: int = 2000, large: bool | None = None) -> st.SearchStrategy[Message]:
    """Messages that any queue takes and delivers: they have no address and never expire."""
    sizes = st.sampled_from([0, max_body_size]) | st.integers(0, max_body_size)
    return st.builds(
        Message,
        st.binary(max_size=min(max_body_size, 64)) | sizes.map(bytes),
        priority=st.integers(0, 9),
        large=st.booleans() if large is None else st.just(large),
        timestamp=_signed(64),
        durable=st.booleans(),
        message_type=st.integers(0, 6),
        user_id=st.none() | st.binary(min_size=16, max_size=16),
        properties=st.dictionaries(_NAMES.filter(lambda name: not name.startswith("_")), property_values(), max_size=4),
    )


def packets() -> st.SearchStrategy[_packets.Packet]:
    """Well-formed packets of every typed class, and raw ones of other types. Each decodes back to itself."""
    classes = [getattr(_packets, name) for name in _packets.__all__]
    typed = [cls for cls in classes if hasattr(cls, "TYPE")]
    other_types = sorted(set(range(-128, 128)) - {cls.TYPE for cls in typed})
    raw = st.builds(_packets.RawPacket, st.sampled_from(other_types), st.binary(max_size=40), _signed(64))
    return st.one_of(*map(_packets_of, typed), raw)


def _packets_of(cls: Any) -> st.SearchStrategy[Any]:
    fields: dict[str, st.SearchStrategy[Any]] = {
        **dict.fromkeys(["consumer_id", "channel_id", "message_id", "sequence", "body_size"], _signed(64)),
        **dict.fromkeys(["priority", "delivery_count", "code"], _signed(32)),
        **dict.fromkeys(["browse_only", "requires_response", "last_as_delivered", "continues"], st.booleans()),
        **dict.fromkeys(["correlation_id", "total_size"], st.none() | _signed(64)),
        **dict.fromkeys(["queue", "address"], _NAMES),
        "credits": credits(),
        "sender_id": st.none() | _signed(32),
        "filter": st.none() | _NAMES,
        "text": st.none() | _JAVA_STRINGS,
        "body": st.binary(max_size=64),
        "message": messages(max_body_size=64, large=False),
    }
    arguments = st.fixed_dictionaries({name: fields[name] for name in cls.__match_args__})
    # A sender id comes after a correlation id on the wire, so it cannot stand alone.
    arguments = arguments.filter(lambda given: given.get("sender_id") is None or given["correlation_id"] is not None)
    return arguments.map(lambda given: cls(**given))
