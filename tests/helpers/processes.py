"""Child processes of tests."""

import contextlib
import subprocess


@contextlib.contextmanager
def running(arguments, **options):
    """A `Popen` that is killed at the end. A plain one is waited for, so a test that failed would hang."""
    with subprocess.Popen(arguments, **options) as process:
        try:
            yield process
        finally:
            process.kill()
