"""The engine against the recordings of real brokers."""

import pytest

from artemis_flow import ServerSession
from scenarios import DISPATCH_SCENARIOS, SCENARIOS, play


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario["name"])
def test_the_engine_delivers_what_the_real_broker_did(scenario):
    session = ServerSession(min_large_message_size=scenario["min_large_message_size"])
    play(scenario, session, session.create_queue(scenario["queue"]))


@pytest.mark.parametrize("scenario", DISPATCH_SCENARIOS, ids=lambda scenario: scenario["name"])
def test_the_engine_chooses_the_consumer_that_the_real_broker_did(scenario):
    session = ServerSession()
    play(scenario, session, session.create_queue(scenario["queue"], exclusive=scenario["exclusive"]))
