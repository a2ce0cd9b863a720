"""Java applications that lean on routing get the same from `Broker` as from real Artemis."""

import pytest

from real_artemis import LIGHT_JVM, NEWEST, _Jvm


@pytest.fixture(scope="module")
def applications(jvms):
    with _Jvm("Destinations", NEWEST, LIGHT_JVM) as jvm:
        yield jvm


@pytest.fixture(params=["broker", "newest_broker"])
def run(request, applications, queue_name):
    url = request.getfixturevalue(request.param).url
    return lambda application: applications.call(application, url=url, name=queue_name)


def test_subscribers_on_wildcards(run):
    assert run("wildcard") == [["eu.sport", "eu"], ["eu"]]


def test_a_temporary_queue_is_used_after_its_session_has_closed(run):
    assert run("temporary_queue") == ["kept"]


def test_subscriptions_with_selectors_and_no_local(run):
    assert run("subscriptions") == [["n2", "n3"], ["n0", "n2"], ["n1"]]


@pytest.mark.parametrize("application", ["core_management", "jms_management"])
def test_a_management_request_that_fails_is_answered(run, application):
    succeeded, text = run(application)
    assert not succeeded
    assert "makeTea" in text
