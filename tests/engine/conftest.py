"""One test, run on the engine, on `Broker` and on the newest real broker."""

import contextlib

import pytest

import artemis_flow


@pytest.fixture(params=["engine", "double", pytest.param("real", marks=pytest.mark.java)])
def open_session(request):
    with contextlib.ExitStack() as stack:
        first = artemis_flow.ServerSession()
        if request.param == "double":
            url = stack.enter_context(artemis_flow.Broker()).url
        elif request.param == "real":
            url = request.getfixturevalue("newest_broker").url

        def started(**options):
            if request.param == "engine":
                session = artemis_flow.ServerSession(1000, queues=first, **options)
            else:
                session = artemis_flow.connect(url, 1000, quiet=0.01, **options)
            stack.enter_context(session).start()
            return session

        yield started


@pytest.fixture
def session(open_session):
    return open_session()


@pytest.fixture
def queue(session, queue_name):
    return session.create_queue(queue_name)
