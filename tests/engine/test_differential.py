"""Fresh random scripts, played on the engine and on the real broker side by side."""

import contextlib
import functools
import os
import random

import pytest

from artemis_flow import BrokerError, FlowCreditMessage, Message, ServerSession, connect
from artemis_flow.packets import Acknowledge, Expired, Rollback
from artemis_flow.properties import Int
from real_artemis import NEWEST, RealBroker

# For a longer hunt: DIFFERENTIAL_SEEDS=100:400
SEEDS = range(*map(int, os.environ.get("DIFFERENTIAL_SEEDS", "0:24").split(":")))
STEPS = 70
CHUNK = 500
SELECTORS = [None, None, "colour = 'red'", "colour <> 'red'", "colour IS NULL OR n > 6", "n < 5", "AMQSize > 200"]


class Side:
    """One broker, with its sessions and consumers under the names that the script uses."""

    def __init__(self, sessions, queue_name, exclusive, flush=lambda queue_name: None):
        self.sessions, self.flush = sessions, flush
        self.queue = sessions[0].create_queue(queue_name, exclusive=exclusive)
        self.consumers = {}
        self.deliveries = {}

    def attempt(self, action):
        try:
            reply = action(self)
        except BrokerError as error:
            return "raised", error.code
        return getattr(reply, "type_name", None), getattr(reply, "code", None)

    def take(self):
        """Each consumer's frames, markers last: a marker races with the frames that its prompt sets off."""
        frames = {}
        self.flush(self.queue.name)
        for number, session in enumerate(self.sessions):
            for delivery in sorted(session.take_deliveries(), key=lambda delivery: delivery.kind == "marker"):
                name = number, delivery.consumer_id
                tag = delivery.message and delivery.message.properties.get("tag")
                frames.setdefault(name, []).append((delivery.kind, delivery.size, tag, delivery.delivery_count))
                if delivery.kind in ("message", "large"):
                    self.deliveries.setdefault(name, []).append(delivery)
        return frames


class Script:
    VERBS_WITHOUT_RACES = ("stop", "commit")

    def __init__(self, seed, engine, real, broker):
        self.random = random.Random(seed)
        self.engine, self.real, self.broker = engine, real, broker
        self.priorities = self.random.choice([[4], [4, 5], [0, 4, 9], [3, 4, 5, 6]])
        self.log = []
        self.next_id = 0

    def both(self, description, action):
        self.log.append(description)
        outcomes = [(side.attempt(action), side.take()) for side in (self.engine, self.real)]
        assert outcomes[0] == outcomes[1], "\n".join([*self.log, f"engine: {outcomes[0]}", f"broker: {outcomes[1]}"])
        self.log[-1] += f" -> {outcomes[0]}"

    def step(self):
        weights = {
            self.send: 26,
            self.grant: 28,
            self.acknowledge: 12,
            self.create_consumer: 7 if self.engine.consumers else 50,
            self.change_session: 14,
            self.close_consumer: 3,
            self.force: 4,
            self.send_in_session: 3,
            self.misbehave: 3,
        }
        self.random.choices(list(weights), list(weights.values()))[0]()

    def new_id(self):
        self.next_id += 1
        return self.next_id

    def pick_session(self):
        return self.random.randrange(len(self.engine.sessions))

    def pick_consumer(self):
        return self.random.choice(list(self.engine.consumers) or [None])

    def pick_spared(self):
        return None if any(each.browse_only for each in self.engine.consumers.values()) else self.pick_consumer()

    def pick_selector(self):
        return None

    def pick_properties(self):
        return {}

    def send(self):
        large = self.random.random() < 0.2
        message = Message(
            bytes(self.random.choice([0, CHUNK, CHUNK + 1, 1700] if large else [0, 30, 100, 700])),
            large=large,
            priority=self.random.choice(self.priorities),
            expiration=int(self.random.random() < 0.05),
            properties={"tag": self.new_id(), **self.pick_properties()},
        )
        self.both(
            f"send {len(message.body)} bytes, {message.large=}, {message.priority=}, {message.expiration=}, "
            f"{dict(message.properties)}",
            lambda side: side.queue.send(message),
        )

    def send_in_session(self):
        # A commit adds its messages one by one while the queue delivers, so they are all alike.
        number, message = self.pick_session(), Message(bytes(10), properties={"tag": self.new_id()})
        self.both(f"session {number} sends", lambda side: side.sessions[number].send(side.queue, message))

    def create_consumer(self):
        if len(self.engine.consumers) < 4:
            name = number, consumer_id = self.pick_session(), self.new_id()
            options = {"browse_only": self.random.random() < 0.2, "priority": self.random.choice([0, 0, 0, 1])}
            options["selector"] = self.pick_selector()

            def create(side):
                side.consumers[name] = side.sessions[number].create_consumer(consumer_id, side.queue, **options)

            self.both(f"create {name} {options}", create)

    def credit(self, name, credits):
        packet = FlowCreditMessage(name[1], credits)
        self.both(f"credit {name} {credits}", lambda side: side.sessions[name[0]].handle_packet(packet))

    def grant(self):
        if name := self.pick_consumer():
            debt = -(self.engine.consumers[name].available_credits or 0)
            credits = self.random.choice([0, 1, debt, debt + 1, debt + 1, debt + 300, 700, 2500, -40, 2**31 - 1])
            self.credit(name, credits if credits != -1 and abs(credits) < 2**31 else 2)

    def force(self):
        if name := self.pick_consumer():
            self.both(f"force {name}", lambda side: side.consumers[name].force_delivery(7))

    def acknowledge(self):
        name = self.pick_consumer()
        if delivered := self.engine.deliveries.get(name):
            index = self.random.randrange(max(0, len(delivered) - 3), len(delivered))
            kind = self.random.choice(["cumulative", "cumulative", "individual", "expired"])

            def acknowledge(side):
                delivery = side.deliveries[name][index]
                if kind == "expired":
                    return side.consumers[name].expire(delivery)
                return side.consumers[name].acknowledge(delivery, individual=kind == "individual")

            self.both(f"acknowledge {name} {kind} {delivered[index]}", acknowledge)

    def misbehave(self):
        number = self.pick_session()
        packet = self.random.choice([Acknowledge(999, 1), Acknowledge(999, 1, True), Expired(999, 1)])
        self.both(f"session {number} {packet}", lambda side: side.sessions[number].handle_packet(packet))

    def without_race(self, description, action):
        """Who gets a message just after a start, rollback or close is a race, so at most one consumer is left ready."""
        consumers, spared = self.engine.consumers, self.pick_spared()
        for name in [name for name in consumers if name != spared and consumers[name].available_credits > 0]:
            self.credit(name, 0)
        self.both(description, action)
        # So is whose turn comes next, until a consumer joins or leaves.
        self.both("restart the turns", lambda side: side.sessions[0].create_consumer(0, side.queue).close())

    def change_session(self):
        number = self.pick_session()
        verb = self.random.choice(["start", "start", "stop", "commit", "commit", "rollback", "rollback", "failed"])

        def change(side):
            session = side.sessions[number]
            return session.handle_packet(Rollback(True)) if verb == "failed" else getattr(session, verb)()

        (self.both if verb in self.VERBS_WITHOUT_RACES else self.without_race)(f"session {number} {verb}", change)

    def close_consumer(self):
        if name := self.pick_consumer():
            self.without_race(f"close {name}", lambda side: side.consumers.pop(name).close())

    def compare_state(self):
        consumers = list(self.engine.consumers)
        expected = [self.engine.consumers[name].available_credits for name in consumers]
        story = "\n".join(self.log)
        assert self.broker.credits(self.real.queue.name) == expected, story
        assert [self.real.consumers[name].available_credits for name in consumers] == expected, story
        assert self.real.queue.message_count == self.engine.queue.message_count, story


class DispatchScript(Script):
    """Adds selectors and groups. A round that an owner ends uses up a turn, so the number of rounds must be no race."""

    VERBS_WITHOUT_RACES = ("stop",)

    def __init__(self, features, *arguments):
        super().__init__(*arguments)
        self.selectors, self.groups, self.crowd = (name in features for name in ("selectors", "groups", "crowd"))

    def pick_spared(self):
        return None

    def pick_selector(self):
        return self.random.choice(SELECTORS) if self.selectors else None

    def pick_properties(self):
        properties = {"colour": self.random.choice(["red", "blue", None]), "n": self.random.randrange(10)}
        if self.groups and self.random.random() < 0.7:
            properties["_AMQ_GROUP_ID"] = self.random.choice(["a", "b", "7", 7])
            properties["_AMQ_GROUP_SEQUENCE"] = self.random.choice([Int(1)] * 9 + [Int(-1), "-1", -1])
        return properties

    def create_consumer(self):
        """A crowd without credit joins before each."""
        if len(self.engine.consumers) < 4:
            for consumer_id in [self.new_id() for _ in range(20 * self.crowd)]:
                for side in (self.engine, self.real):
                    side.sessions[0].create_consumer(consumer_id, side.queue)
        super().create_consumer()

    def compare_state(self):
        if not self.crowd:
            super().compare_state()


def play(broker, url, queue_name, seed, new_script, exclusive=False):
    modes = [{}, {"auto_commit": False}, {"auto_commit": False}, {"pre_acknowledge": True}]
    modes = random.Random(seed).choices(modes, k=1 + seed % 3)
    with contextlib.ExitStack() as stack:
        remote = [stack.enter_context(connect(url, CHUNK, quiet=0.005, **mode)) for mode in modes]
        engine = Side([ServerSession(CHUNK, **mode) for mode in modes], queue_name, exclusive)
        script = new_script(seed, engine, Side(remote, queue_name, exclusive, broker.flush), broker)
        for number in range(len(modes)):
            script.both("start", lambda side, number=number: side.sessions[number].start())
        for _ in range(STEPS):
            script.step()
        script.compare_state()
        assert any(engine.deliveries.values())


@pytest.mark.parametrize("seed", SEEDS)
def test_the_engine_and_the_real_broker_do_not_differ(newest_broker, queue_name, seed):
    play(newest_broker, newest_broker.url, queue_name, seed, Script)


@pytest.fixture(scope="module")
def url_without_direct_delivery(jvms):
    return jvms(RealBroker, NEWEST).add_acceptor("directDeliver=false")


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 4])
@pytest.mark.parametrize(
    "features", ["selectors", "groups", "exclusive selectors", "selectors groups", "selectors groups crowd"]
)
def test_they_choose_the_same_consumer(newest_broker, url_without_direct_delivery, queue_name, features, seed):
    new_script = functools.partial(DispatchScript, features)
    play(newest_broker, url_without_direct_delivery, queue_name, seed, new_script, "exclusive" in features)


def next_taker_after(hitch, session, queue_name, flush):
    queue = session.create_queue(queue_name)
    consumers = [session.create_consumer(number, queue) for number in range(3)]
    session.start()
    for consumer in consumers:
        consumer.receive_credits(10_000)

    def send(**fields):
        flush(queue_name)
        queue.send(Message(**fields))
        flush(queue_name)

    if hitch == "expired":
        send(expiration=1)
    else:
        send(properties={"_AMQ_GROUP_ID": "a"})
        consumers[0].receive_credits(0)
        send(properties={"_AMQ_GROUP_ID": "a"})
        consumers[0].receive_credits(10_000)
    send()
    return session.take_deliveries()[-1].consumer_id


@pytest.mark.parametrize(("hitch", "queued", "direct"), [("expired", 1, 0), ("busy owner", 2, 0)])
def test_direct_delivery_can_change_whose_turn_is_next(
    newest_broker, url_without_direct_delivery, queue_name, hitch, queued, direct
):
    assert next_taker_after(hitch, ServerSession(), queue_name, lambda queue_name: None) == queued
    for url, taker in ((url_without_direct_delivery, queued), (newest_broker.url, direct)):
        with connect(url) as session:
            assert next_taker_after(hitch, session, f"{queue_name}.{taker}", newest_broker.flush) == taker
