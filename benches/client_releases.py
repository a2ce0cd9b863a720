"""Which cases of `check client` each release of the Java client fails: client_releases.py VERSION..."""

import sys
from pathlib import Path

from artemis_flow._real_broker.release import classpath
from artemis_flow.check import check_client

SOURCE = Path(__file__).parents[1] / "examples" / "clients" / "CheckClient.java"

for version in sys.argv[1:]:
    jars = classpath(version, [SOURCE])
    report = check_client(["java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", jars, "CheckClient"])
    print(version, repr(report), *(f"\n    {case.id} {case.message}" for case in report.failures), flush=True)
