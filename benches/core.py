"""The codec and the engine, each as a ratio to baselines timed in the same run."""

import time
import timeit
from typing import Any

import bare
import baselines
from artemis_flow import FlowCreditMessage, Queue, ServerConsumer, ServerSession

ROUNDS = 25
Case = tuple[str, dict[str, Any]]


def nanoseconds(cases: dict[str, Case], rounds: int = ROUNDS) -> dict[str, float]:
    """The best time of each statement. The cases take turns, so that a busy spell falls on all of them."""
    timers = {name: timeit.Timer(statement, globals=names) for name, (statement, names) in cases.items()}
    calls = {name: max(1, int(0.02 / (min(timer.repeat(2, 1)) + 1e-9))) for name, timer in timers.items()}
    times = [{name: timer.timeit(calls[name]) / calls[name] for name, timer in timers.items()} for _ in range(rounds)]
    return {name: 1e9 * min(taken[name] for taken in times) for name in cases}


def show(job: str, goal: float, times: dict[str, float], per: int = 1) -> None:
    ours = times.pop("ours")
    print(f"{job}: {ours / per:.1f} ns")
    for name, theirs in times.items():
        if name == "bare PyO3":
            print(f"    {name:12} {theirs / per:8.1f} ns; ours takes {ours / theirs:.2f} times as long (aim: 1.3)")
        else:
            target = f" (goal: {goal})" if name == "pure Python" else ""
            print(f"    {name:12} {theirs / per:8.1f} ns; ours is {theirs / ours:.1f} times as fast{target}")


def codec() -> None:
    token = FlowCreditMessage(1, 524_288, 10)
    frame, fields = token.encode(), {"consumer_id": 1, "credits": 524_288, "channel_id": 10}
    classes = {"ours": FlowCreditMessage, "pure Python": baselines.Token, "bare PyO3": bare.Token}
    decoding = {name: ("it.decode(frame)", {"it": cls, "frame": frame}) for name, cls in classes.items()}
    decoding["Construct"] = "it.parse(frame)", {"it": baselines.CONSTRUCT_TOKEN, "frame": frame}
    decoding["Scapy"] = "it(frame)", {"it": baselines.ScapyToken, "frame": frame}
    show("decode", 3, nanoseconds(decoding))

    encoding = {name: ("it.encode()", {"it": cls.decode(frame)}) for name, cls in classes.items()}
    encoding["Construct"] = "it.build(fields)", {"it": baselines.CONSTRUCT_TOKEN, "fields": fields}
    encoding["Scapy"] = "bytes(it)", {"it": baselines.ScapyToken(**fields)}
    assert {eval(*case) for case in encoding.values()} == {frame}
    show("encode", 4, nanoseconds(encoding))


def credits() -> None:
    alone = {"ours": ServerConsumer(0, Queue("q")), "pure Python": baselines.Consumer(0), "bare PyO3": bare.Consumer()}
    session, python_session = ServerSession(), baselines.Session()
    in_session = {"ours": session.create_consumer(0, Queue("q")), "pure Python": python_session.consumers[0]}
    session.start()
    for job, consumers in [("receive_credits", alone), ("receive_credits, traced by its session too", in_session)]:
        show(job, 4, nanoseconds({name: ("it.receive_credits(1)", {"it": it}) for name, it in consumers.items()}))

    data = FlowCreditMessage(0, 1).encode() * 1_000_000
    feeds = {
        name: ("it.feed(data)", {"it": it, "data": data})
        for name, it in [("ours", session), ("pure Python", python_session)]
    }
    show("feed of a million credit frames, per frame", 20, nanoseconds(feeds, rounds=5), per=1_000_000)


def backlog_of(depth: int) -> ServerConsumer:
    queue = Queue("orders")
    queue.send(bytes(100), count=depth)
    return ServerConsumer(0, queue)


def seconds_to_drain(depth: int) -> float:
    consumer = backlog_of(depth)
    start = time.perf_counter()
    consumer.receive_credits(-1)
    deliveries = consumer.take_deliveries()
    elapsed = time.perf_counter() - start
    assert len(deliveries) == depth
    return elapsed


def seconds_per_grant(depth: int, grants: int = 1000) -> float:
    consumer = backlog_of(depth + grants)
    elapsed = timeit.timeit(lambda: consumer.receive_credits(175), number=grants)
    assert len(consumer.take_deliveries()) == grants
    return elapsed / grants


def scaling() -> None:
    small, large = (min(seconds_to_drain(depth) for _ in range(7)) for depth in (100_000, 1_000_000))
    print(f"drain 100,000: {small * 1e3:.1f} ms; a million: {large / small:.1f} times as long (goal: at most 12)")
    shallow, deep = (min(seconds_per_grant(depth) for _ in range(7)) for depth in (10, 1_000_000))
    print(f"a grant that delivers, at depth 10: {shallow * 1e9:.0f} ns; at a million: {deep / shallow:.2f} times that")


if __name__ == "__main__":
    codec()
    credits()
    scaling()
