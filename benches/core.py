"""The codec and the engine, each as a ratio to baselines timed in the same run."""

import timeit
from typing import Any

import bare
import baselines
from artemis_flow import FlowCreditMessage, Queue, ServerConsumer, ServerSession
from artemis_flow.packets import RawPacket

ROUNDS = 25
Case = tuple[str, dict[str, Any]]


def nanoseconds(cases: dict[str, Case], rounds: int = ROUNDS) -> dict[str, float]:
    """The best time of each statement. The cases take turns, so that a busy spell falls on all of them."""
    timers = {name: timeit.Timer(statement, globals=names) for name, (statement, names) in cases.items()}
    calls = {name: max(1, int(0.02 / (min(timer.repeat(2, 1)) + 1e-9))) for name, timer in timers.items()}
    times = [{name: timer.timeit(calls[name]) / calls[name] for name, timer in timers.items()} for _ in range(rounds)]
    return {name: 1e9 * min(taken[name] for taken in times) for name in cases}


def show(job: str, times: dict[str, float], per: int = 1) -> None:
    ours = times.pop("ours")
    print(f"{job}: {ours / per:.1f} ns")
    for name, theirs in times.items():
        if name == "bare PyO3":
            print(f"    {name:12} {theirs / per:8.1f} ns; ours takes {ours / theirs:.2f} times as long")
        else:
            print(f"    {name:12} {theirs / per:8.1f} ns; ours is {theirs / ours:.1f} times as fast")


def codec() -> None:
    token = FlowCreditMessage(1, 524_288, 10)
    frame, fields = token.encode(), {"consumer_id": 1, "credits": 524_288, "channel_id": 10}
    classes = {"ours": FlowCreditMessage, "pure Python": baselines.Token, "bare PyO3": bare.Token}
    decoding = {name: ("it.decode(frame)", {"it": cls, "frame": frame}) for name, cls in classes.items()}
    # Only exact `bytes` take the short path.
    decoding["general path"] = (
        "it.decode(frame)",
        {"it": FlowCreditMessage, "frame": type("Other", (bytes,), {})(frame)},
    )
    decoding["Construct"] = "it.parse(frame)", {"it": baselines.CONSTRUCT_TOKEN, "frame": frame}
    decoding["Scapy"] = "it(frame)", {"it": baselines.ScapyToken, "frame": frame}
    show("decode", nanoseconds(decoding))

    encoding = {name: ("it.encode()", {"it": cls.decode(frame)}) for name, cls in classes.items()}
    encoding["Construct"] = "it.build(fields)", {"it": baselines.CONSTRUCT_TOKEN, "fields": fields}
    encoding["Scapy"] = "bytes(it)", {"it": baselines.ScapyToken(**fields)}
    assert {eval(*case) for case in encoding.values()} == {frame}
    show("encode", nanoseconds(encoding))


def credits() -> None:
    alone = {"ours": ServerConsumer(0, Queue("q")), "pure Python": baselines.Consumer(0), "bare PyO3": bare.Consumer()}
    session, python_session = ServerSession(), baselines.Session()
    in_session = {"ours": session.create_consumer(0, Queue("q")), "pure Python": python_session.consumers[0]}
    session.start()
    for job, consumers in [("receive_credits", alone), ("receive_credits, traced by its session too", in_session)]:
        show(job, nanoseconds({name: ("it.receive_credits(1)", {"it": it}) for name, it in consumers.items()}))

    data = FlowCreditMessage(0, 1).encode() * 1_000_000
    feeds = {
        name: ("it.feed(data)", {"it": it, "data": data})
        for name, it in [("ours", session), ("pure Python", python_session)]
    }
    # A byte more in each frame keeps it off the short path.
    longer = RawPacket(FlowCreditMessage.TYPE, data[13:25] + bytes(1)).encode() * 1_000_000
    feeds["general path"] = "it.feed(data)", {"it": session, "data": longer}
    show("feed of a million credit frames, per frame", nanoseconds(feeds, rounds=5), per=1_000_000)


if __name__ == "__main__":
    codec()
    credits()
