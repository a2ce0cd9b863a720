"""The example program on the stock Java client."""

from pathlib import Path

import pytest

from artemis_flow._real_broker.release import classpath
from artemis_flow.check import check_client
from real_artemis import LIGHT_JVM, NEWEST, OLDEST

SOURCE = Path(__file__).parents[2] / "examples" / "clients" / "CheckClient.java"
pytestmark = pytest.mark.usefixtures("jvms")


def java(version):
    return ["java", *LIGHT_JVM, "-cp", classpath(version, [SOURCE]), "CheckClient"]


def test_the_newest_release_passes_every_case():
    report = check_client(java(NEWEST))
    assert {case.outcome for case in report.cases} == {"passed"}, str(report)


def test_the_oldest_release_shows_its_two_known_bugs():
    plain, expired, compressed = check_client(java(OLDEST), cases=["C3.1", "C5.3", "C9.1"]).cases
    assert plain.outcome == "passed"
    assert ("ARTEMIS-4141" in expired.requirement, "stalls" in expired.message) == (True, True)
    assert ("ARTEMIS-5616" in compressed.requirement, "grows" in compressed.message) == (True, True)
