"""Starts and kills a browser 15 times, and prints the number of processes before and after."""

import os
import signal
import subprocess
import time


def count():
    return sum(name.isdigit() for name in os.listdir("/proc"))


before, most = count(), 0
for launch in range(15):
    command = [os.environ["PADDOCK_BROWSER"], "--headless", "--remote-debugging-port=0"]
    browser = subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True)
    assert any(b"DevTools listening" in line for line in browser.stderr)
    most = max(most, count())
    os.killpg(browser.pid, signal.SIGKILL)
    browser.wait()
for _ in range(200):
    if count() != before:
        time.sleep(0.05)
print(before, most, count())
