"""The recorded scenarios through `connect`."""

import uuid

import pytest

import artemis_flow
from scenarios import DISPATCH_SCENARIOS, SCENARIOS, play

# Which of several ready consumers gets a message is a race on a real broker.
WITHOUT_RACES = [scenario for scenario in SCENARIOS if not scenario["name"].startswith("shared-")]


def play_at(url, scenario, quiet):
    with artemis_flow.connect(url, scenario.get("min_large_message_size"), quiet=quiet) as session:
        # Frame sizes depend on the length of the queue's name.
        name = uuid.uuid4().hex[: len(scenario["queue"])]
        play(scenario, session, session.create_queue(name, exclusive=scenario.get("exclusive", False)))


@pytest.mark.parametrize("scenario", WITHOUT_RACES, ids=lambda scenario: scenario["name"])
def test_a_real_broker_gives_the_recorded_deliveries(real_broker, scenario):
    play_at(real_broker.url, scenario, quiet=0.01)


@pytest.mark.parametrize("scenario", SCENARIOS + DISPATCH_SCENARIOS, ids=lambda scenario: scenario["name"])
def test_the_broker_double_gives_the_recorded_deliveries(scenario):
    with artemis_flow.Broker() as broker:
        # It has delivered by the time that it answers a round trip.
        play_at(broker.url, scenario, quiet=0)
