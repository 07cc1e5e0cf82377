import signal
import subprocess
import sys

import psutil
import pytest

# As a flow does, it replaces the handlers, and waits for a child that ignores the signals.
STUBBORN = """
import signal, subprocess, sys
from slopecast.deployments.cli.interrupts import ending_promptly

with ending_promptly():
    if sys.argv[1] == "deaf":
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda *_: None)
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    print(child.pid, flush=True)
    child.wait()
"""


@pytest.mark.parametrize(("number", "kind"), [(signal.SIGINT, "heeding"), (signal.SIGTERM, "deaf")])
def test_a_stop_signal_ends_the_command_and_its_children(number, kind):
    with subprocess.Popen(
        [sys.executable, "-c", STUBBORN, kind], stdout=subprocess.PIPE
    ) as command:
        child = psutil.Process(int(command.stdout.readline()))
        command.send_signal(number)
        assert command.wait(60) == 128 + number
    assert all(left.status() == "zombie" for left in psutil.wait_procs([child], 2)[1])
