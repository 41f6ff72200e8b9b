"""10,000 mixed runs, a tenth of them killed at random; 200 with a browser; 2,000 from a pool.

SOAK_SCALE=0.1 makes a tenth as many.
"""

import contextlib
import json
import os
import random
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import (
    BROWSER,
    PROBE,
    SLOTS,
    children_of,
    conforming,
    living_processes,
    paddock_cgroups,
    wait_until,
)
from test_pool_guards import take_under_kills

SCALE = float(os.environ.get("SOAK_SCALE", 1))

# Flags, a script, and how the run ends if it is left alone.
KINDS = [
    ([], "true", "exited"),
    ([], "seq 20000; exit 3", "exited"),
    (["-t"], "tty", "exited"),
    (["-p", "browser"], "unshare -U true", "exited"),
    ([], "sleep 99 & kill -SEGV $$", "signaled"),
    (["--allow=http://ok.test"], "curl -s ok.test evil.test", "exited"),
    (["--keep=*.txt", "--out=out"], "echo text >/downloads/a.txt", "exited"),
    (["--keep=*.txt", "--out=out"], "ln -s /etc/passwd /downloads/a.txt", "outputs_rejected"),
    ([*PROBE, "--timeout=0.3", "--grace=0.1"], "/probe linger ready", "timeout"),
    ([*PROBE, "--memory=16m"], "/probe hog 64", "oom"),
    ([*PROBE, "--pids-limit=10"], "/probe forks 50", "exited"),
]


def counts(mocks):
    """Of the whole machine, which must have nothing else to do."""
    namespaces, held = set(), 0
    for pid in (
        processes := living_processes(lambda s: "VmSize" in s and s["Pid"] != str(mocks.sites.pid))
    ):
        with contextlib.suppress(OSError):
            namespaces |= {os.readlink(link) for link in Path(f"/proc/{pid}/ns").iterdir()}
            held += len(os.listdir(f"/proc/{pid}/fd"))
    return {
        "processes": len(processes),
        "cgroups": len(paddock_cgroups()),
        "mounts": len(Path("/proc/self/mountinfo").read_text().splitlines()),
        "namespaces": len(namespaces),
        "leases": len([*SLOTS.glob("*")]),
        "descriptors": held,
    }


def kill_a_part(process, chance):
    """Returns whether that part may have been the monitor, which is the front's child."""
    time.sleep(chance.uniform(0, 0.3))
    children = children_of(process.pid)
    grandchildren = [part for child in children for part in children_of(child)]
    payloads = [part for child in grandchildren for part in children_of(child)]
    if children and chance.random() < 0.3:
        victim = chance.choice(children + grandchildren + payloads)
        with contextlib.suppress(ProcessLookupError):
            os.kill(victim, signal.SIGKILL)
        return victim in children
    process.send_signal(chance.choice([signal.SIGKILL] * 2 + [signal.SIGTERM, signal.SIGQUIT]))
    return False


def one_run(paddock, number):
    chance = random.Random(number)
    flags, script, reason = chance.choice(KINDS)
    killed = number % 10 == 0
    script = f"echo started; {'sleep 0.1;' * killed} {script}"
    options = {"stdin": subprocess.DEVNULL, "cwd": paddock.home}
    process = paddock.spawn("run", f"--id=r{number}", *flags, "sh", "-c", script, **options)
    lost_monitor = killed and kill_a_part(process, chance)
    out, _ = process.communicate(timeout=120)
    return process.returncode, "started" in out, None if killed else reason, lost_monitor


def browse(paddock, profile, number):
    outcome = paddock.command(
        "run", f"--id=b{number}", *profile, "node", "/app/visit.js", "https://ok.test/"
    )
    return outcome.code, "ok.test" in outcome.out


def test_nothing_is_left_and_every_run_has_its_result(paddock, net, python_package):
    before = counts(net)
    with ThreadPoolExecutor(16) as pool:
        outcomes = [*pool.map(lambda n: one_run(paddock, n), range(int(10000 * SCALE)))]
    site = paddock.profile(extends="browser", network={"ca_file": net.ca, "allow": ["ok.test"]})
    with ThreadPoolExecutor(2) as pool:
        visits = [
            *pool.map(lambda n: browse(paddock, [*BROWSER[2:], *site], n), range(int(200 * SCALE)))
        ]
    taken, kills = take_under_kills(paddock, int(2000 * SCALE))
    wait_until(lambda: not paddock.own_processes())
    assert paddock.command("gc").code == 0
    after = counts(net)

    results = {
        record.name: conforming("result", json.loads((record / "result.json").read_text()))
        for record in (paddock.state / "runs").iterdir()
    }
    print(f"\n{dict(Counter(result['reason'] for result in results.values()))}\n{before}\n{after}")
    print(f"{len(taken)} takers did their work, under {kills} kills")
    assert kills and len({*taken}) == len(taken) > 1000 * SCALE and {*taken} <= {*results}
    for number, (code, started, reason, lost_monitor) in enumerate(outcomes):
        result = results.get(f"r{number}")
        assert result or not (started or reason), number
        assert not reason or result["reason"] == reason, result
        # Only the monitor can write the result, so without it that is left to `gc`.
        if lost_monitor and result and result["reason"] == "crashed":
            assert code == 125, result
        else:
            assert code < 0 or not result or result["exit_code"] == code, result
    assert {*visits} == {(0, True)}
    assert all(results[f"b{n}"]["browser_sandbox"] == "on" for n in range(len(visits)))
    assert not [*paddock.home.rglob(".paddock-*")]
    assert after == before
