"""A Core client with no manners, written byte by byte, for what the stock clients never do."""

import collections
import socket
import struct

from artemis_flow import FlowCreditMessage, FrameDecoder
from artemis_flow.packets import CreateConsumer, RawPacket, Start

CHANNEL = 10
PING, CREATE_SESSION, CREATE_SESSION_REPLY, CREATE_QUEUE, DELETE_QUEUE, QUEUE_QUERY, QUEUE_INFO = (
    10,
    30,
    31,
    34,
    35,
    45,
    -14,
)


def simple_string(text):
    data = text.encode("utf-16-le")
    return struct.pack(">i", len(data)) + data


def create_session(version=136, chunk_size=102_400, channel=CHANNEL):
    """The older packet type: a name of one letter, no credentials, auto-commit, no confirmations."""
    payload = struct.pack(">iHqi??i???i??", 1, 115, channel, version, 0, 0, chunk_size, 0, 1, 1, -1, 0, 0)
    return RawPacket(CREATE_SESSION, payload, 1)


class RawClient:
    def __init__(self, port, *, session=True):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=10)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._decoder = FrameDecoder()
        self._arrived = collections.deque()
        self.socket.sendall(b"ARTEMIS")
        if session:
            assert self.ask(create_session()).packet_type == CREATE_SESSION_REPLY

    def send(self, *packets):
        self.socket.sendall(b"".join(packet.encode() for packet in packets))

    def read(self):
        """The next packet, or None once the connection has ended."""
        while not self._arrived:
            try:
                data = self.socket.recv(1 << 16)
            except ConnectionResetError:
                return None
            if not data:
                return None
            self._arrived.extend(self._decoder.feed(data))
        return self._arrived.popleft()

    def ask(self, packet):
        self.send(packet)
        return self.read()

    def settle(self):
        """All that arrives before the answer to a query."""
        self.send(RawPacket(QUEUE_QUERY, simple_string("none"), CHANNEL))
        packets = []
        while (packet := self.read()).packet_type != QUEUE_INFO:
            packets.append(packet)
        return packets

    def consume(self, queue, consumer_id=0):
        assert self.ask(CreateConsumer(consumer_id, queue, channel_id=CHANNEL)).packet_type == QUEUE_INFO
        self.send(Start(CHANNEL))
        return self

    def grant(self, credits, consumer_id=0):
        self.send(FlowCreditMessage(consumer_id, credits, CHANNEL))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()
