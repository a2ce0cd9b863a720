"""Imports run one way, as docs/architecture.md says."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent.parent / "src"
LAYERS = ["wire", "ledger", "engine", "sync", "audit", "capture", "net", "sim", "py"]


def code_of(layer):
    return "\n".join(path.read_text() for path in (SOURCE / layer).rglob("*.rs"))


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_a_layer_uses_only_those_above_it_and_no_python(layer):
    below = "|".join(LAYERS[LAYERS.index(layer) + 1 :])
    assert re.findall(rf"crate::(?:\{{[^;]*)?\b(?:{below})\b|pyo3", code_of(layer)) == []


@pytest.mark.parametrize("layer", ["wire", "ledger", "engine"])
def test_the_state_machines_have_no_lock_socket_or_clock(layer):
    assert re.findall(r"parking_lot|Mutex|TcpStream|SystemTime|Instant", code_of(layer)) == []
