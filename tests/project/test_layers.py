"""Imports run one way, as docs/architecture.md says."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "src"
LAYERS = ["wire", "selector", "ledger", "engine", "sync", "proto", "audit", "capture", "net", "sim", "py"]


def code_of(layer):
    return "\n".join(path.read_text() for path in (SOURCE / layer).rglob("*.rs"))


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_a_layer_uses_only_those_above_it_and_no_python(layer):
    below = "|".join(LAYERS[LAYERS.index(layer) + 1 :])
    assert re.findall(rf"crate::(?:\{{[^;]*)?\b(?:{below})\b|pyo3", code_of(layer)) == []


@pytest.mark.parametrize("layer", ["wire", "selector", "ledger", "engine"])
def test_the_state_machines_have_no_lock_socket_or_clock(layer):
    assert re.findall(r"parking_lot|Mutex|TcpStream|SystemTime|Instant", code_of(layer)) == []


def test_a_connections_state_machine_has_no_socket_thread_or_clock():
    assert re.findall(r"TcpStream|mio::|thread::|SystemTime|Instant|wall_clock", code_of("proto")) == []


def test_the_event_loop_looks_inside_no_packet():
    assert re.findall(r"\b(?:Frame|FrameDecoder|Packet|Payload)\b|kind::", code_of("net")) == []
