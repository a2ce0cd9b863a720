"""A Java program in a folder of its own."""

import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path


class Jvm:
    """The program must end when its standard input does, so that it dies with us however we die."""

    def __init__(self, main: str, classpath: str, options: Sequence[str]) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="artemis-flow-"))
        with (self.directory / "log").open("wb") as log:
            process = subprocess.Popen(
                ["java", *options, "-cp", classpath, main],
                cwd=self.directory,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                encoding="utf-8",
                errors="replace",
                # Ctrl-C is for the caller, who may go on using the JVM, as in a notebook or a teardown.
                start_new_session=True,
            )
        assert process.stdin
        assert process.stdout
        self.input, self.output, self.kill = process.stdin, process.stdout, process.kill
        self.close = weakref.finalize(self, _end, process, self.directory)

    def log(self) -> str:
        """What the JVM has written to standard error."""
        return (self.directory / "log").read_text("utf-8", errors="replace")


def _end(process: "subprocess.Popen[str]", directory: Path) -> None:
    process.kill()
    process.communicate()
    shutil.rmtree(directory, ignore_errors=True)
