"""`diagnose` on the staged incidents again, with the stock AMQP and OpenWire clients as the consumers."""

from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from artemis_flow import diagnose
from incidents import INCIDENTS, LOGIN, MEBIBYTE, Applications, configuration, stage_all
from real_artemis import NEWEST, PROJECT, RealBroker, jars_of


@dataclass
class Client:
    factory: str
    scheme: str
    least_prefetch: int
    left_out: tuple = ()


CLIENTS = {
    "AMQP": Client("org.apache.qpid.jms.JmsConnectionFactory", "amqp", 0),
    # It has no listener at prefetch 0. It redelivers by itself, so the broker schedules nothing after a rollback.
    "OPENWIRE": Client("org.apache.activemq.ActiveMQConnectionFactory", "tcp", 1, left_out=("scheduled",)),
}
# The applications that use XA speak Core alone.
NEED_XA = ("prepared-transaction", "prepared-transaction-beside-a-busy-one", "healthy-xa")
UNLIKE_CORE = {
    # Both clients fetch messages before their connection is started.
    "never-started": ["not-acknowledging"],
    "never-started-with-a-selector": ["not-acknowledging"],
    "producer-blocked-by-a-consumer": ["producer-blocked", "not-acknowledging"],
}
# Under DUPS_OK_ACKNOWLEDGE neither client keeps enough acknowledgements back to reach these limits.
NEED_BATCHES = ("page-limit", "page-limit-in-bytes")


def incidents_of(protocol):
    return [name for name in INCIDENTS if name not in (*NEED_XA, *NEED_BATCHES, *CLIENTS[protocol].left_out)]


class OtherApplications(Applications):
    """They send with Core, and consume with another protocol."""

    acknowledges_ahead = False

    def __init__(self, broker, protocol, jars):
        super().__init__(broker, jars)
        self._client = CLIENTS[protocol]
        self._acceptor = broker.add_acceptor(f"protocols={protocol}").replace("tcp", self._client.scheme, 1)

    def connection(self, verb, window, parameters):
        if verb in ("send", "keep_sending"):
            return super().connection(verb, window, parameters)
        prefetch = {0: self._client.least_prefetch, 20_000: 20, MEBIBYTE: 1000, -1: 1000}[window]
        return {"factory": self._client.factory, "url": f"{self._acceptor}?jms.prefetchPolicy.all={prefetch}"}


@pytest.fixture(scope="module", params=CLIENTS)
def staged(request, jvms):
    protocol, jars = request.param, jars_of(PROJECT / "protocols")
    with (
        RealBroker(configuration=configuration(NEWEST), jars=jars, **LOGIN) as broker,
        OtherApplications(broker, protocol, jars) as applications,
    ):
        stage_all(applications, incidents_of(protocol))
        diagnosis = diagnose(broker.url, interval=5, timeout=100, **LOGIN)
    return SimpleNamespace(protocol=protocol, findings=diagnosis.findings, unchecked=diagnosis.unchecked)


def test_each_incident_has_its_own_cause_and_no_other(staged):
    found = {name: [] for name in incidents_of(staged.protocol)}
    expected = {name: UNLIKE_CORE.get(name, INCIDENTS[name].codes) for name in found}
    for finding in staged.findings:
        found[finding.queue].append(finding.code)
    assert found == expected


def test_it_says_that_openwire_cannot_be_judged_on_a_non_destructive_queue(staged):
    topics = [sentence.partition(":")[0] for sentence in staged.unchecked]
    assert topics == {"AMQP": [], "OPENWIRE": ["OpenWire consumers of a non-destructive queue"]}[staged.protocol]


def test_a_finding_names_the_protocol_and_gives_no_advice_that_is_for_core(staged):
    findings = {finding.queue: finding for finding in staged.findings}
    (consumer,) = findings["blocked"].consumers
    assert (consumer["protocol"], consumer["client_id"]) == (staged.protocol, "blocked-app")
    assert "prefetch" in findings["hog"].advice
    for word in ("tcpdump", "consumerWindowSize", "ackBatchSize"):
        assert [finding.advice for finding in staged.findings if word in finding.advice] == []
