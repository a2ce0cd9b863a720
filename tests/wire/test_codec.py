"""FrameDecoder, the typed packets and Message."""

import itertools
import math
import pickle
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from artemis_flow import ArgumentError, DecodeError, FlowCreditMessage, FrameDecoder, Message, packets, strategies
from artemis_flow.packets import DeliverMessage, ExceptionReply, Packet, RawPacket, SendMessage, Start
from artemis_flow.properties import Byte, Char, Float, Int, Short
from scenarios import DATA

STREAMS = sorted((DATA / "streams").iterdir())
TOKEN = FlowCreditMessage(0, 1)


def decoded(name):
    return FrameDecoder().feed((DATA / "streams" / name).read_bytes())


@pytest.mark.parametrize("path", STREAMS, ids=lambda path: path.stem)
def test_a_recorded_stream_encodes_back_byte_for_byte(path):
    data, decoder = path.read_bytes(), FrameDecoder()
    found = decoder.feed(data)
    decoder.finish()
    assert b"".join(packet.encode() for packet in found) == data.removeprefix(b"ARTEMIS")
    decoder = FrameDecoder()
    assert [packet for byte in data for packet in decoder.feed(bytes([byte]))] == found


@pytest.mark.parametrize("path", STREAMS, ids=lambda path: path.stem)
def test_packets_built_from_recorded_fields_give_the_recorded_bytes(path):
    """Unlike a decoded packet, these have no bytes of their own to give back."""
    for packet in FrameDecoder().feed(path.read_bytes()):
        fields = {name: getattr(packet, name) for name in packet.__match_args__}
        if "message" in fields:
            fields["message"] = pickle.loads(pickle.dumps(fields["message"]))
        assert type(packet)(**fields).encode() == packet.encode()


def test_a_recorded_message_has_the_fields_that_java_gave_it():
    sent = next(p for p in decoded("rollback-2.11.0-producer-to-broker.bin") if isinstance(p, SendMessage))
    assert (sent.message.address, sent.message.priority, sent.correlation_id, sent.sender_id) == ("orders", 4, 0, None)
    assert repr(dict(sent.message.properties)) == "{'région': 'Zürich-東京', 'seq': Int(0)}"
    assert sent.message.encoded_size + 13 + 9 == sent.size


def test_other_types_are_raw_and_know_their_names_and_hide_passwords():
    names = {p.type_name for p in decoded("large-2.56.0-consumer-to-broker.bin") if isinstance(p, RawPacket)}
    assert names == {"PING", "CREATESESSION_V2", "SUBSCRIBE_TOPOLOGY_V2"}
    assert RawPacket(-100).type_name == "UNKNOWN"
    for number in (30, -18, -4):
        assert "s3cret" not in repr(RawPacket(number, b"s3cret"))


@given(st.lists(strategies.packets(), max_size=5), st.booleans(), st.data())
def test_any_split_gives_the_same_packets(sent, handshake, data):
    stream = b"ARTEMIS" * handshake + b"".join(packet.encode() for packet in sent)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)))))
    decoder = FrameDecoder()
    pieces = [memoryview(stream)[start:end] for start, end in itertools.pairwise([0, *cuts, len(stream)])]
    assert [packet for piece in pieces for packet in decoder.feed(piece)] == sent
    assert decoder.pending == 0


@given(strategies.packets())
def test_any_packet_survives_decoding_and_pickling(packet):
    for twin in (
        Packet.decode(packet.encode()),
        type(packet).decode(packet.encode()),
        pickle.loads(pickle.dumps(packet)),
    ):
        assert (type(twin), twin, hash(twin), twin.encode()) == (type(packet), packet, hash(packet), packet.encode())


@given(strategies.packets().filter(lambda packet: not isinstance(packet, RawPacket)), st.binary(min_size=1, max_size=3))
def test_trailing_bytes_are_kept_and_ignored(packet, extra):
    padded = RawPacket(packet.packet_type, packet.encode()[13:] + extra, packet.channel_id).encode()
    twin = Packet.decode(padded)
    assert (twin, hash(twin), repr(twin), twin.encode()) == (packet, hash(packet), repr(packet), padded)


def test_a_repr_can_be_pasted_back():
    packet = DeliverMessage(1, Message(b"hi", address="a'b\n", priority=9, properties={"n": Short(2)}))
    assert eval(repr(packet), {**vars(packets), "Message": Message, "Short": Short}) == packet
    assert repr(Message(bytes(1000))) == "Message(body=<1000 bytes>)"


@pytest.mark.parametrize(
    ("text", "encoded"),
    [
        ("é" * 8, b"\x00\xe9" * 8),
        ("é" * 9, b"\x00\x12" + b"\xc3\xa9" * 9),
        ("\0€😀" + "a" * 5, b"\x00\x0f\x00\xe2\x82\xac\xed\xa0\xbd\xed\xb8\x80aaaaa"),
        ("a" * 4095, struct.pack(">i", 8190) + b"a\x00" * 4095),
    ],
    ids=["units", "utf", "surrogates", "simple"],
)
def test_a_java_string_has_three_encodings(text, encoded):
    frame = ExceptionReply(999, text).encode()
    assert frame[18:] == struct.pack(">i", len(text.encode("utf-16-le")) // 2) + encoded
    assert Packet.decode(frame).text == text


@pytest.mark.parametrize(
    ("value", "encoded"),
    [
        (None, "00"),
        (True, "02ff"),
        (Byte(-2), "03fe"),
        (b"ab", "04000000026162"),
        (Short(-2), "05fffe"),
        (Int(-2), "06fffffffe"),
        (-2, "07fffffffffffffffe"),
        (Float(1.5), "083fc00000"),
        (1.5, "093ff8000000000000"),
        ("é", "0a00000002e900"),
        (Char("é"), "0b00e9"),
    ],
    ids=repr,
)
def test_each_property_type_has_its_tag_and_size(value, encoded):
    frame = DeliverMessage(0, Message(properties={"k": value})).encode()
    assert frame[:-12].hex().endswith("0100000001000000026b00" + encoded)
    back = Packet.decode(frame).message.properties["k"]
    assert (type(back), back) == (type(value), value)


def test_messages_are_equal_whatever_the_order_of_their_properties():
    one, other = Message(properties={"a": 1, "b": math.nan}), Message(properties={"b": math.nan, "a": 1})
    assert (one, hash(one)) == (other, hash(other))
    assert one != Message(properties={"a": Int(1), "b": math.nan})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"priority": 10}, "priority must be from 0 to 9"),
        ({"user_id": b"short"}, "user_id must have 16 bytes"),
        ({"address": "\ud800"}, "address holds a lone surrogate"),
        ({"properties": {"n": Byte(128)}}, 'property "n" must be from -128 to 127'),
        ({"properties": {"n": 2**63}}, 'property "n" must be from'),
        ({"properties": {"n": Float(1e300)}}, "too large for a 32-bit"),
        ({"properties": {"c": Char("😀")}}, "one UTF-16 unit"),
    ],
)
def test_a_bad_message_names_the_cause(arguments, words):
    with pytest.raises(ArgumentError, match=words):
        Message(**arguments)


def test_packets_before_a_bad_frame_come_with_the_error():
    decoder = FrameDecoder()
    with pytest.raises(DecodeError) as caught:
        decoder.feed(b"ARTEMIS" + TOKEN.encode() * 2 + RawPacket(70, bytes(9)).encode() + TOKEN.encode())
    assert (caught.value.packets, caught.value.field, caught.value.offset) == ([TOKEN] * 2, "credits", 7 + 50 + 21)
    with pytest.raises(DecodeError, match="credits") as again:
        decoder.feed(TOKEN.encode())
    assert again.value.packets == []


def test_the_limit_is_on_the_length_field_and_is_checked_before_the_frame_comes():
    assert FrameDecoder(max_frame_size=21).feed(TOKEN.encode()) == [TOKEN]
    with pytest.raises(DecodeError, match="over the limit of 20 bytes"):
        FrameDecoder(max_frame_size=20).feed(TOKEN.encode()[:4])
    assert FrameDecoder().feed(struct.pack(">i", 128 << 20)) == []
    with pytest.raises(DecodeError, match="over the limit"):
        FrameDecoder().feed(struct.pack(">i", (128 << 20) + 1))


def test_the_handshake_counts_only_at_the_start_and_a_cut_stream_is_noticed():
    with pytest.raises(DecodeError, match="offset 13"):
        FrameDecoder().feed(Start().encode() + b"ARTEMIS")
    decoder = FrameDecoder()
    assert (decoder.feed(TOKEN.encode()[:-1]), decoder.pending) == ([], 24)
    with pytest.raises(DecodeError, match="too short"):
        decoder.finish()


def test_a_batch_behaves_as_a_read_only_list():
    sent = [FlowCreditMessage(0, credits) for credits in range(30)]
    batch = FrameDecoder().feed(b"".join(packet.encode() for packet in sent))
    assert (batch, batch[-1], batch[5:1:-2], list(reversed(batch))) == (sent, sent[-1], sent[5:1:-2], sent[::-1])
    assert (batch.index(sent[3]), batch.count(sent[3]), sent[3] in batch) == (3, 1, True)
    assert (batch + batch, pickle.loads(pickle.dumps(batch))) == (sent * 2, sent)
    assert batch != sent[1:]
    assert repr(batch).endswith("... and 10 more]")
    with pytest.raises(IndexError):
        batch[30]
