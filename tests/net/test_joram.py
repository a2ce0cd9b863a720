"""The JORAM JMS conformance suite, with the stock JMS client, on `Broker`."""

import os
import subprocess
import zipfile

import pytest

from real_artemis import LIGHT_JVM, NEWEST, PROJECT, classpath, jars_of

JORAM = PROJECT / "joram"


@pytest.mark.usefixtures("jvms")
def test_all_of_joram_passes(broker, tmp_path):
    jars = jars_of(JORAM)
    path = os.pathsep.join([str(tmp_path), str(JORAM), *jars, classpath(NEWEST)])
    subprocess.run(["javac", "-proc:none", "-cp", path, "-d", tmp_path, JORAM / "Joram.java"], check=True)
    with zipfile.ZipFile(jars[0]) as suite:
        tests = [
            name.removesuffix(".class").replace("/", ".") for name in suite.namelist() if name.endswith("Test.class")
        ]

    command = ["java", *LIGHT_JVM, "-cp", path, f"-Durl={broker.url}", "Joram", *tests]
    output = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600).stdout
    assert "OK (196 tests)" in output, output
