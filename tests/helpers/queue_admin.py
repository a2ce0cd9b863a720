"""A raw client that makes queues, sends to addresses and asks about both, and waits for every answer."""

import struct

from artemis_flow import Message
from artemis_flow.packets import CloseConsumer, CloseSession, CreateConsumer, ExceptionReply, RawPacket, SendMessage
from artemis_flow.properties import Byte
from raw_client import CHANNEL, DELETE_QUEUE, QUEUE_QUERY, RawClient, create_session, simple_string
from real_artemis import RealBroker

MULTICAST, ANYCAST = 0, 1
ADDRESS_QUERY, ADD_METADATA, ADD_UNIQUE_METADATA = 49, 105, 106
CREATE_ADDRESS, CREATE_QUEUE, CREATE_SHARED_QUEUE = -11, -12, -13


def nullable(text):
    return b"\0" if text is None else b"\1" + simple_string(text)


def short_string(text):
    """A Java `String` of up to eight letters."""
    return struct.pack(">i", len(text)) + text.encode("utf-16-be")


class QueueAdmin(RawClient):
    """A request that changes something returns the code of its failure, or None."""

    def __init__(self, server):
        super().__init__(server.port, session=False)
        self.server = server
        self.open_session(CHANNEL)

    def open_session(self, channel):
        """Later requests go to this session."""
        self.channel = channel
        self.ask(create_session(channel=channel))

    def _request(self, packet_type, payload):
        return self.ask(RawPacket(packet_type, payload, self.channel))

    def _code(self, reply):
        self.last_reply = reply
        return reply.code if isinstance(reply, ExceptionReply) else None

    def create_queue(self, name, address=None, routing=ANYCAST, *, filter=None, durable=False, limit=-1, **options):
        """The options are `temporary`, `shared` and `settings`: the encoded ones, from `exclusive` on."""
        payload = simple_string(address or name) + simple_string(name) + nullable(filter)
        if options.get("shared"):
            packet_type, rest = CREATE_SHARED_QUEUE, struct.pack(">?b??i??", durable, routing, 1, 1, limit, 1, 0)
        else:
            temporary = options.get("temporary", False)
            packet_type, rest = CREATE_QUEUE, struct.pack(">????bi?", durable, temporary, 1, 0, routing, limit, 0)
        return self._code(self._request(packet_type, payload + rest + options.get("settings", b"").ljust(15, b"\0")))

    def delete_queue(self, name):
        return self._code(self._request(DELETE_QUEUE, simple_string(name)))

    def create_address(self, address, routings, auto_created=False):
        payload = simple_string(address) + struct.pack(">i", len(routings)) + bytes([*routings, 1, auto_created])
        return self._code(self._request(CREATE_ADDRESS, payload))

    def label(self, key, value, unique):
        payload = short_string(key) + short_string(value) + b"\1"
        return self._code(self._request(ADD_UNIQUE_METADATA if unique else ADD_METADATA, payload))

    def publish(self, address, routing=None, *, properties=None, **fields):
        properties = ({} if routing is None else {"_AMQ_ROUTING_TYPE": Byte(routing)}) | (properties or {})
        message = Message(address=address, properties=properties, **fields)
        return self._code(self.ask(SendMessage(message, True, 0, 0, self.channel)))

    def create_consumer(self, consumer_id, queue, **options):
        return self._code(self.ask(CreateConsumer(consumer_id, queue, channel_id=self.channel, **options)))

    def close_consumer(self, consumer_id):
        return self._code(self.ask(CloseConsumer(consumer_id, self.channel)))

    def close_session(self):
        return self._code(self.ask(CloseSession(self.channel)))

    def queue_info(self, name):
        """The payload of the reply. Artemis answers a send before its queue has counted the message."""
        if isinstance(self.server, RealBroker):
            self.server.flush(name)
        return self._request(QUEUE_QUERY, simple_string(name)).payload

    def count(self, name):
        """The messages in a queue, or None if there is no such queue."""
        exists, count = struct.unpack_from(">?xx4xq", self.queue_info(name))
        return count if exists else None

    def address_info(self, address):
        """Whether the address exists, its queues in order of name, and the rest of the reply."""
        payload = self._request(ADDRESS_QUERY, simple_string(address)).payload
        (exists, count), rest, queues = struct.unpack_from(">?i", payload), payload[5:], []
        for _ in range(count):
            end = 4 + int.from_bytes(rest[:4])
            queues.append(rest[4:end].decode("utf-16-le"))
            rest = rest[end:]
        return exists, sorted(queues), rest
