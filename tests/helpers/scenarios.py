"""Plays the recorded scripts on any session."""

import json
from pathlib import Path

from artemis_flow import FlowCreditMessage, Message

DATA = Path(__file__).parents[1] / "data"
SCENARIOS, DISPATCH_SCENARIOS = (
    [json.loads(line) for line in (DATA / name).read_text().splitlines()]
    for name in ("scenarios.jsonl", "dispatch.jsonl")
)


def shapes(deliveries):
    return [(delivery.consumer_id, delivery.kind, delivery.size) for delivery in deliveries]


def play(scenario, session, queue):
    """Asserts, step for step, that the session delivers what the real broker did."""
    consumers = {}

    def given(*names):
        return {name: step[name] for name in names if name in step}

    for number, step in enumerate(scenario["steps"]):
        match step["do"]:
            case "send":
                queue.send(Message(bytes(step["size"]), **given("large", "priority", "properties")))
            case "create_consumer":
                consumers[step["id"]] = session.create_consumer(
                    step["id"], queue, **given("browse_only", "priority", "selector")
                )
            case "credit":
                assert session.handle_packet(FlowCreditMessage(step["id"], step["credits"])) is None
            case "force_delivery":
                consumers[step["id"]].force_delivery(step["sequence"])
            case "close_consumer":
                consumers[step["id"]].close()
            case verb:
                getattr(session, verb)()
        recorded = [tuple(delivery) for delivery in step["delivered"]]
        delivered = shapes(session.take_deliveries())
        assert delivered == recorded, f"step {number}, {step}, gave {delivered}\n{session.trace.ledger(last=30)}"
