"""Plays the recorded scripts on any session."""

import json
from pathlib import Path

from artemis_flow import FlowCreditMessage, Message

DATA = Path(__file__).parent / "data"
SCENARIOS = [json.loads(line) for line in (DATA / "scenarios.jsonl").read_text().splitlines()]


def shapes(deliveries):
    return [(delivery.consumer_id, delivery.kind, delivery.size) for delivery in deliveries]


def play(scenario, session, queue):
    """Asserts, step for step, that the session delivers what the real broker did."""
    consumers = {}
    for number, step in enumerate(scenario["steps"]):
        match step["do"]:
            case "send":
                queue.send(Message(bytes(step["size"]), large=step["large"], priority=step["priority"]))
            case "create_consumer":
                consumers[step["id"]] = session.create_consumer(
                    step["id"], queue, browse_only=step["browse_only"], priority=step["priority"]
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
