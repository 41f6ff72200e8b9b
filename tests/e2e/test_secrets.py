"""A secret goes only where it is needed."""

import re
import subprocess
from pathlib import Path

from harness import living_processes, monitor_of
from test_apis import KEY, OPENAI

ASK = """curl -s -d '{"question": "ok?"}' $PADDOCK_ASK_URL"""


def memory_has(pid, text):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(
            r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(), re.M
        ):
            memory.seek(int(start, 16))
            if text.encode() in memory.read(int(end, 16) - int(start, 16)):
                return True
    return False


def test_of_all_processes_only_the_gate_has_a_key(paddock, net, tmp_path):
    (tmp_path / "key").write_text("key-from-a-file\n")
    (tmp_path / "minted").write_text("key-from-a-command\n")
    apis = [
        OPENAI,
        {"host": "a.ok.test", "kind": "header", "key": {"file": str(tmp_path / "key"), "as": "A"}},
        {
            "host": "b.ok.test",
            "kind": "header",
            "key": {"command": ["cat", str(tmp_path / "minted")], "as": "B"},
        },
    ]
    flags = paddock.profile(apis=apis)
    running = paddock.start(*flags, "sh", "-c", "echo ready; read x", env={"OPENAI_API_KEY": KEY})
    running.ready()
    names = {}
    family = str(monitor_of(running.process.pid))
    living_processes(
        lambda s: family in (s["Pid"], s["PPid"]) and names.update({s["Pid"]: s["Name"]})
    )
    assert len(names) == (5 if paddock.in_vm else 4)
    names[running.process.pid] = "paddock"
    for key in [KEY, "key-from-a-file", "key-from-a-command"]:
        assert [name for pid, name in names.items() if memory_has(pid, key)] == ["paddock-gate"]
    running.finish("\n")


def test_the_profiles_commands_get_no_secret_of_the_run(paddock, net, tmp_path):
    def saving(name, then):
        return {"command": ["sh", "-c", f"env >{tmp_path}/{name}; {then}"]}

    minted = {
        "host": "b.ok.test",
        "kind": "header",
        "key": {**saving("mint", "echo minted"), "as": "B"},
    }
    flags = paddock.profile(apis=[OPENAI, minted], approval=saving("approve", "true"))
    secrets = {"OPENAI_API_KEY": KEY, "COPY": f"Bearer {KEY}", "DB": "hunter2", "OTHER": "hunter3"}
    flags = [*flags, "--secret=DB", "--secret-env=OTHER"]
    assert "true" in paddock.shell(ASK, *flags, env={**secrets, "HOOK_URL": "for-the-hook"})
    for name in ["mint", "approve"]:
        seen = (tmp_path / name).read_text()
        assert "for-the-hook" in seen and not [value for value in secrets.values() if value in seen]


def test_a_key_command_does_not_run_for_a_job_that_is_done(paddock, tmp_path):
    key = {"command": ["sh", "-c", f"echo ran >>{tmp_path}/runs; echo {KEY}"]}
    flags = [*paddock.profile(apis=[{**OPENAI, "key": key}]), "--id=job", "true"]
    reasons = [paddock.run(*flags, stdin=subprocess.DEVNULL).result["reason"] for _ in range(2)]
    assert reasons == ["exited", "already_done"] and (tmp_path / "runs").read_text() == "ran\n"
