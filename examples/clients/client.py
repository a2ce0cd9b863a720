"""A short Core client whose flow control is right: artemis-flow check client -- python client.py

It uses artemis_flow only to encode and decode packets.
"""

import collections
import contextlib
import os
import socket
import sys
import time
from urllib.parse import urlsplit

from artemis_flow import FlowCreditMessage, FrameDecoder, Message, packets

CHANNEL, CONSUMER = 10, 0
DISABLE, RESET = -1, 0
MARKER = "_hornetq.forced.delivery.seq"
DELIVERIES = (packets.DeliverMessage, packets.DeliverLarge, packets.DeliverChunk)


class Session:
    def __init__(self, url, *, transacted=False):
        address = urlsplit(url)
        self.socket = socket.create_connection((address.hostname, address.port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.decoder = FrameDecoder()
        self.deliveries, self.replies = collections.deque(), collections.deque()
        self.socket.sendall(packets.HANDSHAKE)
        self.call(packets.create_session(CHANNEL, auto_commit=not transacted))

    def send(self, packet):
        self.socket.sendall(packet.encode())

    def call(self, packet):
        self.send(packet)
        return self.next_of(self.replies)

    def next_of(self, arrivals):
        while not arrivals:
            self.read()
        return arrivals.popleft()

    def read(self):
        if not (data := self.socket.recv(1 << 16)):
            raise ConnectionError("the broker closed the connection")
        for packet in self.decoder.feed(data):
            (self.deliveries if isinstance(packet, DELIVERIES) else self.replies).append(packet)


def is_marker(frame):
    return isinstance(frame, packets.DeliverMessage) and MARKER in frame.message.properties


class Consumer:
    def __init__(self, session, queue, window):
        self.session, self.window = session, window
        self.owed = self.polls = 0
        session.call(packets.CreateConsumer(CONSUMER, queue, channel_id=CHANNEL))
        if window != 0:
            self.credit(window)
        session.send(packets.Start(CHANNEL))

    def credit(self, credits):
        self.session.send(FlowCreditMessage(CONSUMER, credits, CHANNEL))

    def refund(self, frame):
        """The broker charged for the whole frame, with its length prefix. Markers are free."""
        if self.window == DISABLE or is_marker(frame):
            return
        self.owed += frame.size
        # At window 0, the credit that asked for the message has paid for one of its bytes.
        if self.window == 0 and not (isinstance(frame, packets.DeliverLarge) or getattr(frame, "continues", False)):
            self.owed -= 1
        if self.owed >= self.window // 2:
            self.credit(self.owed)
            self.owed = 0

    def take_frame(self):
        frame = self.session.next_of(self.session.deliveries)
        self.refund(frame)
        return frame

    def read_body(self, frame):
        """A large body must be taken off the wire, and refunded as it comes, whether or not anyone wants it."""
        if isinstance(frame, packets.DeliverMessage):
            return frame.message.body
        body = bytearray()
        while True:
            if not is_marker(chunk := self.take_frame()):
                body += chunk.body
                if not chunk.continues:
                    return bytes(body)

    def receive(self, *, wait=True):
        """The next message that has not expired, and its body. Without `wait`, None if the queue is empty."""
        while True:
            if self.window == 0:
                self.credit(1)
            if not (frame := self.next_message(wait)):
                if self.window == 0:
                    self.credit(RESET)
                return None
            message, body = frame.message, self.read_body(frame)
            if not 0 < message.expiration <= time.time() * 1000:
                return message, body
            self.session.send(packets.Expired(CONSUMER, message.message_id, CHANNEL))

    def next_message(self, wait):
        if not wait:
            self.polls += 1
            self.session.send(packets.ForceDelivery(CONSUMER, self.polls, CHANNEL))
        while is_marker(frame := self.take_frame()):
            if not wait and frame.message.properties[MARKER] == self.polls:
                return None
        return frame

    def acknowledge(self, message):
        self.session.send(packets.Acknowledge(CONSUMER, message.message_id, channel_id=CHANNEL))

    def rollback(self):
        """The broker will deliver the buffer again, and charge for it again."""
        self.session.call(packets.Stop(CHANNEL))
        self.session.call(packets.Rollback(channel_id=CHANNEL))
        self.drop_buffer()
        self.session.send(packets.Start(CHANNEL))

    def drop_buffer(self):
        while self.session.deliveries:
            self.take_frame()


class Producer:
    def __init__(self, session, address, window):
        self.session, self.address, self.window = session, address, window
        self.balance = 0

    def send(self, body):
        message = Message(body, address=self.address)
        self.spend(message.encoded_size)
        self.session.send(packets.SendMessage(message, channel_id=CHANNEL))

    def spend(self, size):
        while self.balance < size:
            request = packets.ProducerCreditsRequest(self.address, max(self.window, size) - self.balance, CHANNEL)
            self.balance += self.session.call(request).credits
        self.balance -= size


def consume(consumer, task):
    while True:
        if not (received := consumer.receive(wait=task != "poll")):
            time.sleep(0.01)
            continue
        consumer.acknowledge(received[0])
        if task == "slow":
            time.sleep(0.05)
        if task == "rollback":
            consumer.rollback()
            consumer.acknowledge(consumer.receive()[0])
            consumer.session.call(packets.Commit(channel_id=CHANNEL))


def main():
    url, queue, window, task = (os.environ[f"ARTEMIS_{name}"] for name in ("URL", "QUEUE", "WINDOW", "TASK"))
    if task == "send":
        producer = Producer(Session(url), queue, int(window))
        while True:
            producer.send(bytes(1000))
    while task == "reconnect":
        with contextlib.suppress(ConnectionError):
            consume(Consumer(Session(url), queue, int(window)), task)
        time.sleep(0.01)
    if task not in ("receive", "skip", "slow", "poll", "rollback"):
        sys.exit(127)
    consume(Consumer(Session(url, transacted=task == "rollback"), queue, int(window)), task)


if __name__ == "__main__":
    main()
