"""FlowCreditMessage, against what the Java class gave."""

import copy
import json
import pickle

import pytest

from artemis_flow import ArtemisFlowError, DecodeError, FlowCreditMessage, OutOfRangeError
from artemis_flow.packets import Packet, Start
from scenarios import DATA

VECTORS = [json.loads(line) for line in (DATA / "flow-credit-vectors.jsonl").read_text().splitlines()]
TOKEN = FlowCreditMessage(consumer_id=3, credits=500, channel_id=10)


def with_length(length, rest):
    return length.to_bytes(4, "big", signed=True) + rest


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["hex"][10:])
def test_bytes_string_and_hash_are_javas(vector):
    token = FlowCreditMessage(vector["consumer_id"], vector["credits"], vector["channel_id"])
    assert token.encode().hex() == vector["hex"]
    assert FlowCreditMessage.decode(bytes.fromhex(vector["hex"])) == token
    assert (token.java_string(), token.java_hash_code()) == (vector["java_string"], vector["java_hash_code"])


def test_it_is_a_value():
    assert repr(TOKEN) == "FlowCreditMessage(consumer_id=3, credits=500, channel_id=10)"
    twins = [eval(repr(TOKEN)), copy.copy(TOKEN), copy.deepcopy(TOKEN), Packet.decode(TOKEN.encode())]
    twins += [pickle.loads(pickle.dumps(TOKEN, protocol)) for protocol in range(pickle.HIGHEST_PROTOCOL + 1)]
    assert {TOKEN, *twins} == {TOKEN}
    for other in [FlowCreditMessage(4, 500, 10), FlowCreditMessage(3, 5, 10), FlowCreditMessage(3, 500), (3, 500, 10)]:
        assert other != TOKEN
    with pytest.raises(AttributeError):
        TOKEN.credits = 1


def test_it_matches_by_position_and_by_special_value():
    def meaning(packet):
        match packet:
            case FlowCreditMessage(credits=FlowCreditMessage.DISABLE):
                return "disable"
            case FlowCreditMessage(credits=FlowCreditMessage.RESET):
                return "reset"
            case FlowCreditMessage(consumer_id, credits, channel_id):
                return consumer_id, credits, channel_id

    packets = [FlowCreditMessage(0, -1), FlowCreditMessage(0, 0), TOKEN]
    assert [meaning(packet) for packet in packets] == ["disable", "reset", (3, 500, 10)]


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_any_bytes_like_object_decodes(kind):
    assert FlowCreditMessage.decode(kind(TOKEN.encode())) == TOKEN


def test_extra_bytes_inside_the_frame_are_kept_and_ignored():
    padded = with_length(24, TOKEN.encode()[4:] + b"abc")
    token = FlowCreditMessage.decode(padded)
    assert (token, hash(token), repr(token)) == (TOKEN, hash(TOKEN), repr(TOKEN))
    assert token.encode() == pickle.loads(pickle.dumps(token)).encode() == padded


@pytest.mark.parametrize(
    ("data", "field", "offset", "value", "words"),
    [
        (b"", "length", 0, 0, "too short"),
        (TOKEN.encode()[:24], "length", 0, 21, "too short"),
        (TOKEN.encode() + b"x", "length", 0, 21, "FrameDecoder"),
        (with_length(19, TOKEN.encode()[4:23]), "credits", 21, 2, "4 bytes needed"),
        (with_length(-5, TOKEN.encode()[4:]), "length", 0, -5, "negative"),
        (with_length(3, b"abc"), "length", 0, 3, "too small"),
        (with_length(2**31 - 1, TOKEN.encode()[4:]), "length", 0, 2**31 - 1, "over the limit"),
        (Start().encode(), "type", 4, 67, "expected 70"),
    ],
)
def test_a_bad_frame_names_field_offset_and_value(data, field, offset, value, words):
    with pytest.raises(DecodeError, match=words) as caught:
        FlowCreditMessage.decode(data)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.field, error.offset, error.value) == (field, offset, value)
    assert isinstance(error, ValueError)
    assert isinstance(error, ArtemisFlowError)


@pytest.mark.parametrize(
    ("name", "value"),
    [("credits", 2**31), ("credits", -(2**31) - 1), ("consumer_id", 2**63), ("channel_id", -(10**5000))],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_number_out_of_range_names_its_argument(name, value):
    with pytest.raises(OutOfRangeError, match=f"^{name} must be from"):
        FlowCreditMessage(**{"consumer_id": 0, "credits": 1, name: value})


def test_a_wrong_type_names_its_argument():
    with pytest.raises(TypeError, match="credits must be an integer, not float"):
        FlowCreditMessage(0, 1.0)
    with pytest.raises(TypeError, match="data must be bytes, bytearray or memoryview, not str"):
        FlowCreditMessage.decode("00")
