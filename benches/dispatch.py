"""Choosing the consumer: selectors against Artemis's own, a backlog that matches nobody, and crowds without credit."""

import gc
import random
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

from artemis_flow import Message, Queue, ServerConsumer, ServerSession
from artemis_flow.properties import Int

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
from real_artemis import FAST_JVM
from selector_verdicts import RealFilter

ROUNDS = 9
# None matches any message, so that a consumer does nothing but try its selector on each.
SELECTORS = [
    "region = 'moon'",
    "JMSCorrelationID = 'ID:00000000-0000-0000-0000-000000000000'",
    "amount > 1000",
    "missing IS NOT NULL",
    "AMQPriority > 8",
    "region IN ('moon', 'mars', 'venus')",
    "customer LIKE 'acme%-x_'",
    "amount * quantity + 1 BETWEEN 100000 AND 200000",
    "region <> 'eu' AND (amount > 10 OR urgent) AND customer NOT LIKE '%-%'",
]


def order(chance: random.Random, extra: int) -> Message:
    properties = {
        "__AMQ_CID": f"{chance.getrandbits(144):036x}",
        "JMSCorrelationID": f"ID:{chance.getrandbits(144):036x}",
        "region": chance.choice(["eu", "us", "apac"]),
        "customer": f"{chance.choice(['acme', 'globex'])}-{chance.randrange(1000)}",
        "amount": chance.uniform(0, 999),
        "quantity": Int(chance.randrange(100)),
        "urgent": chance.random() < 0.5,
    } | {f"header{number}": number for number in range(extra)}
    shuffled = dict(chance.sample(list(properties.items()), len(properties)))
    return Message(bytes(100), address="orders", properties=shuffled)


def best(*jobs: Callable[[], float]) -> list[float]:
    """The least that each job reports. They take turns, so that a busy spell falls on all of them."""
    return [min(column) for column in zip(*([job() for job in jobs] for _ in range(ROUNDS)), strict=True)]


def selectors(java: RealFilter, extra: int, walks: int = 100) -> None:
    chance, queue = random.Random(0), Queue("orders")
    messages = [order(chance, extra) for _ in range(1000)]
    for message in messages:
        queue.send(message)

    def step(selector: str) -> float:
        elapsed = 0
        for _ in range(walks):
            consumer = ServerConsumer(0, queue, selector=selector)
            start = time.perf_counter_ns()
            consumer.receive_credits(1)
            elapsed += time.perf_counter_ns() - start
            assert consumer.available_credits == 1
            consumer.close()
        return elapsed / walks / len(messages)

    def evaluation(selector: str) -> float:
        """To find the reason, it tries the selector on every message."""
        consumer = ServerConsumer(0, queue, selector=selector)
        consumer.receive_credits(1)
        assert consumer.why_not_receiving().reason == "no-match"
        return 1e9 * timeit.timeit(consumer.why_not_receiving, number=walks) / walks / len(messages)

    def theirs(selector: str) -> float:
        elapsed, matched = java.time(selector, messages, walks)
        assert matched == 0
        return float(elapsed / walks / len(messages))

    print(f"A selector on messages of {7 + extra} properties: ours, a consumer's whole step, FilterImpl.match")
    for selector in SELECTORS:
        ours, whole, artemis = best(*(partial(job, selector) for job in (evaluation, step, theirs)))
        print(f"  {ours:5.0f} {whole:5.0f} {artemis:5.0f} ns: {artemis / ours:.2f} times as fast  {selector}")


def behind_unmatched(depth: int, sends: int = 2000) -> Callable[[], float]:
    queue, wanted = Queue("orders"), Message(properties={"region": "eu"})
    consumer = ServerConsumer(0, queue, selector="region = 'eu'")
    consumer.receive_credits(-1)
    queue.send(Message(properties={"region": "us"}), count=depth)

    def nanoseconds() -> float:
        start = time.perf_counter_ns()
        queue.send(wanted, count=sends)
        elapsed = time.perf_counter_ns() - start
        assert len(consumer.take_deliveries()) == sends
        return elapsed / sends

    return nanoseconds


def serve_once_and_close(count: int, kind: str) -> float:
    """With a queue each, the work is linear by design: that baseline shows what outgrowing the caches adds."""
    session = ServerSession()
    session.start()
    if kind == "a queue each":
        queues = [session.create_queue(f"orders{n}") for n in range(count)]
    else:
        queues = [session.create_queue("orders")] * count
    queues[0].send(Message(properties={"other": True}), count=int(kind == "selectors"))
    selector = "other IS NULL" if kind == "selectors" else None
    messages = [Message(properties={"_AMQ_GROUP_ID": str(n)} if kind == "groups" else {}) for n in range(count)]
    shuffled = random.Random(0).sample(range(count), count)
    start = time.perf_counter()
    consumers = [
        session.create_consumer(n, queue, priority=shuffled[n] * (kind == "priorities"), selector=selector)
        for n, queue in enumerate(queues)
    ]
    for queue, message in zip(queues, messages, strict=True):
        queue.send(message)
    for number in shuffled:
        consumers[number].receive_credits(1)
    assert len(session.take_deliveries()) == count
    for consumer in consumers:
        consumer.close()
    return time.perf_counter() - start


def main() -> None:
    gc.disable()
    with RealFilter(jvm=FAST_JVM) as java:
        for extra in (0, 18):
            selectors(java, extra)
    shallow, deep = best(behind_unmatched(10), behind_unmatched(1_000_000))
    print(f"Send and deliver behind 10 unmatched messages: {shallow:.0f} ns; behind a million: {deep / shallow:.2f}x")
    for kind in ("a queue each", "plain", "priorities", "selectors", "groups"):
        few, many = best(partial(serve_once_and_close, 2000, kind), partial(serve_once_and_close, 20_000, kind))
        print(f"Serve once and close 2,000 consumers ({kind}): {few * 1e3:.1f} ms; 20,000: {many / few:.1f}x")


if __name__ == "__main__":
    main()
