import signal
import subprocess
import sys
import time

import psutil
import pytest
from support import ROOT

PROGRAM = """
import sys, joblib, cbsel, support
joblib.cpu_count = lambda: 2
settings = {"selector": "permutation", "evaluation": "none", "verbose": False}
try:
    cbsel.run(support.small_frame(), "y", catboost={"iterations": 10**6}, **settings)
except KeyboardInterrupt:
    print("interrupted", flush=True)
sys.stdin.readline()
print(cbsel.run(support.small_frame(), "y", catboost={"iterations": 3}, **settings).result["status"])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX signals.")
def test_an_interrupt_stops_every_fit_and_the_next_run_works():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", PROGRAM], cwd=ROOT / "tests", **pipes) as process:
        try:
            python = psutil.Process(process.pid)
            # By then a helper is well into its imports, and this process into a fit.
            while not any(child.cpu_times().user > 1 for child in python.children()):
                assert process.poll() is None
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "interrupted\n"
            assert python.cpu_percent(0.5) < 15 and not python.children()
            assert process.communicate("\n", timeout=60)[0] == "complete\n"
        finally:
            process.kill()
