"""Runs a command, and kills it and all that it started once our standard input ends.

It is a process of its own, so that this happens however the check ends, even by SIGKILL. The command's output goes to
our standard error. Our standard output gets one line: the command's exit status, or why it could not start.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading

PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    if sys.platform == "linux":
        # Orphans become our children, even those that have left the command's process group.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    try:
        program = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=sys.stderr, start_new_session=True)
    except OSError as error:
        print(error.strerror)
        return
    threading.Thread(target=lambda: os.write(1, b"%d\n" % program.wait()), daemon=True).start()
    sys.stdin.read()
    kill_family(program.pid)


def kill_family(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)
        return
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    while sys.platform == "linux" and (orphans := children()):
        for orphan in orphans:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(orphan, signal.SIGKILL)
                os.waitpid(orphan, 0)


def children() -> list[int]:
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:
            # The name, in brackets, is followed by the state and the parent's id.
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(pid))
    return found


if __name__ == "__main__":
    main()
