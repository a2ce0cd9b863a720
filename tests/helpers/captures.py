"""The recorded captures."""

import json
import struct
from pathlib import Path

CAPTURES = Path(__file__).parents[1] / "data" / "captures"
EXPECTED = json.loads((CAPTURES / "expected.json").read_text())
LEAK = CAPTURES / "expired-large-2.11.0.pcap"


def split_capture(path, directory, count):
    """Write a capture again as `count` rotated files, named as by `tcpdump -C`."""
    content = path.read_bytes()
    starts = [24]
    while starts[-1] < len(content):
        starts.append(starts[-1] + 16 + struct.unpack_from("<I", content, starts[-1] + 8)[0])
    cuts = [starts[(len(starts) - 1) * number // count] for number in range(count + 1)]
    parts = [directory / f"part{number or ''}" for number in range(count)]
    for part, start, end in zip(parts, cuts, cuts[1:], strict=False):
        part.write_bytes(content[:24] + content[start:end])
    return parts
