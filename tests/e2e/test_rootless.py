"""An ordinary user with no sudo. `tests/run --rootless` runs the other scenarios that way too, and
slow/test_rootless_guest.py has cgroup v2, systemd and the kernel's settings."""

import json
import os
import re
import shlex
import signal
import subprocess

import pytest

from assistant import Assistant
from faults.trial import UNSEEN, call_names
from harness import (
    BUILD,
    CGROUPS,
    FIRST_SUBORDINATE,
    IN_VM,
    PROBE,
    REPO,
    Paddock,
    children_of,
    wait_until,
)
from images import busybox, file, folder, layer, skopeo
from laptop import NAME, OTHER_GID, UID
from test_browser import EXAMPLE, check_example
from test_mcp import entries_in

WAITING = ("sh", "-c", "echo ready; read line")
needs_v1 = pytest.mark.skipif(not (CGROUPS / "memory").exists(), reason="this needs cgroup v1")


def advice_in(message):
    return re.search("run `(.*?)`", message)[1]


def host_ids(pid, kind="Uid"):
    line = re.search(rf"^{kind}:(.*)", open(f"/proc/{pid}/status").read(), re.M)[1]
    return {*map(int, line.split())}


def payload_of(running):
    return children_of(running.part("init"))[0]


def files_of_subordinates(laptop, *more):
    command = ["find", laptop.home, laptop.runtime, *more, "-uid", f"+{FIRST_SUBORDINATE - 1}"]
    return subprocess.check_output(command, text=True).splitlines()


def test_a_user_reaches_a_site_and_publishes_a_file_with_state_in_the_xdg_folders(paddock, net):
    del paddock.env["PADDOCK_STATE_DIR"]
    home, out = paddock.laptop.home, paddock.home / "out"
    script = "curl -s https://ok.test/ >/downloads/a.txt; ! curl -s https://evil.test/"
    flags = ["--allow=ok.test", "--ca-file", net.ca, "--keep=a.txt", "--out", out, "--id=job"]
    result = paddock.sh(script, *flags).result
    assert (result["ok"], result["mode"], result["waived"]) == (True, "rootless", [])
    assert [site["host"] for site in result["network"]["blocked"]] == ["evil.test"]
    assert (out / "job/a.txt").read_text() and (out / "job/a.txt").stat().st_uid == UID
    assert (home / ".local/state/paddock/runs/job/result.json").exists()
    paddock.output("--id=other", "true", env={"XDG_STATE_HOME": str(home / "state")})
    assert (home / "state/paddock/runs/other").exists()
    assert not files_of_subordinates(paddock.laptop, out)


def test_every_limit_bites(paddock):
    limits = ["--memory=48m", "--cpus=0.25", "--pids-limit=20"]
    outcome = paddock.run(*PROBE, *limits, "/probe", "spin", 800, "forks", 100, "hog", 200)
    share, forks = outcome.out.splitlines()
    assert 0.05 < float(share.split()[1]) < 0.4 and forks == "forks 19"
    assert outcome.result["reason"] == "oom" and outcome.result["usage"]["cpu_ms"] > 50


def test_chromium_runs_with_its_own_sandbox_on(paddock):
    check_example(paddock.output(*EXAMPLE))


def test_a_virtual_machine_runs_an_image(paddock, layout):
    image = layout.add(busybox(), layer(file("root/note", "root's\n", 0o600)))
    outcome = paddock.sh("cat /root/note; uname -r", *IN_VM, "--image", image)
    assert outcome.out.startswith("root's\n") and os.uname().release not in outcome.out, outcome


def test_each_process_has_a_subordinate_id_of_its_own_and_so_has_each_run(paddock):
    script = "getent hosts a.test >/dev/null; echo ready; read line"
    runs = [paddock.start("--allow=a.test", "sh", "-c", script).ready() for _ in range(2)]
    pids = [
        pid for run in runs for pid in [run.process.pid, run.part("gate"), run.part("init")]
    ] + [*map(payload_of, runs)]
    uids = [uid for pid in pids for uid in host_ids(pid)]
    assert len({*uids}) == len(pids) and min(uids) >= FIRST_SUBORDINATE
    assert not any(host_ids(pid, "Groups") for pid in pids)
    assert [run.finish("\n").result["payload_uid"] for run in runs] == ["leased"] * 2


@pytest.mark.parametrize("mode, uid", [(0o755, "leased"), (0o700, "caller"), (0o744, "caller")])
def test_a_project_in_a_private_home_is_readable_inside(paddock, mode, uid):
    script = f"umask 022; mkdir -p app/in; echo 'echo ran' >app/in/run; chmod {mode:o} app/in/run"
    assert paddock.laptop.sh(script).code == 0
    outcome = paddock.run("--mount", "~/app:/app", "/app/in/run")
    assert (outcome.out, outcome.result["payload_uid"]) == ("ran\n", uid)


def test_what_only_a_group_of_the_user_can_read_is_readable_inside(paddock):
    shared = paddock.laptop.folder / "shared"
    paddock.laptop.administer(f"install -D -m 640 -g {OTHER_GID} /etc/subuid {shared}/file")
    assert NAME in paddock.output("--mount", f"{shared}:/shared", "cat", "/shared/file")


def test_a_payload_with_the_users_uid_reaches_nothing_else_of_the_users(paddock):
    laptop, script = paddock.laptop, "getent hosts a.test >/dev/null; echo ready; read pids"
    laptop.sh("umask 077; mkdir app; echo private >secret")
    script += f"""; for pid in $pids; do kill -0 $pid || ls /proc/$pid && echo seen; done
        cat {laptop.home}/secret /proc/1/environ; ls {laptop.slots}
        for file in /app/new /sys/fs/cgroup/pids/pids.max /sys/fs/cgroup/pids.max /etc/hosts; do
            echo 9999 >$file && echo write
        done; kill -0 1 && echo init; kill -0 $$ && echo own"""
    flags = ["--mount", "~/app:/app", "--allow=a.test"]
    other = paddock.start(*flags, *WAITING).ready()
    running = paddock.start(*flags, "sh", "-c", script).ready()
    assert host_ids(payload_of(running)) == {UID}
    pids = [*laptop.processes()]
    assert {running.part("gate"), payload_of(other)} <= {*pids}
    outcome = running.finish(" ".join(str(pid) for pid in pids if pid > 50) + "\n")
    assert outcome.out == "own\n" and other.finish("\n").code == 0


def test_a_workspace_of_another_group_gets_a_warning(paddock):
    assert paddock.laptop.sh("mkdir -p project/in").code == 0
    change = ["--workspace=~/project", "touch", "in/new"]
    outcome = paddock.run(*change)
    assert outcome.code == 0 and "warning" not in outcome.err
    assert paddock.laptop.sh("chgrp -R team project").code == 0
    outcome = paddock.run(*change)
    assert outcome.code == 1 and "cannot change /workspace/in," in outcome.err


def test_a_missing_variable_is_not_blamed_on_sudo(paddock):
    assert paddock.refusal("--secret=ABSENT").endswith("the variable ABSENT is not set\n")


def test_a_mount_with_another_beneath_it_is_refused_by_name(paddock):
    top = paddock.laptop.home / "top"
    paddock.laptop.administer(f"mkdir -p {top}/below; mount -t tmpfs none {top}/below")
    assert "another filesystem is mounted beneath" in paddock.refusal(f"--mount={top}:/top")
    assert paddock.run(f"--mount={top}/below:/top", "true").code == 0


def test_a_key_command_runs_with_the_users_own_ids(paddock):
    seen = paddock.home / "seen"
    key = {"command": ["sh", "-c", f"echo $(id -un) $(id -u) $HOME >{seen}; echo the-key"]}
    api = {"host": "api.openai.com", "kind": "openai"}
    paddock.output(*paddock.profile(apis=[{**api, "key": key}]), "true")
    assert seen.read_text() == f"{NAME} {UID} {paddock.laptop.home}\n"
    as_root = paddock.profile(apis=[{**api, "key": {**key, "user": "root"}}])
    assert "only root can run a command as the user root" in paddock.refusal(*as_root)


def test_a_private_archive_runs_and_the_user_can_delete_the_store(paddock, layout):
    closed = layer(folder("closed", 0o500, owner=(7, 7)), file("closed/a", "a\n", 0, owner=(7, 7)))
    archive = paddock.home / "image.tar"
    skopeo("copy", layout.add(busybox(), closed), f"oci-archive:{archive}")
    archive.chmod(0o600)
    assert paddock.output("--image", f"oci-archive:{archive}", "cat", "/closed/a") == "a\n"
    assert not files_of_subordinates(paddock.laptop, paddock.state)
    assert paddock.laptop.sh(f"rm -r {paddock.state} </dev/null").code == 0


@pytest.mark.parametrize("command", ["run", "pull"])
def test_a_kill_at_any_step_leaves_no_process_and_nothing_that_the_user_cannot_delete(
    paddock, layout, command
):
    """This takes a sample of the steps. FAULTS_EVERY=1 takes them all."""
    laptop = paddock.laptop
    (paddock.home / "app").mkdir(mode=0o700)
    archive = paddock.home / "image.tar"
    skopeo("copy", layout.add(layer(folder("etc"), file("etc/a"))), f"oci-archive:{archive}")
    words = {
        "run": [
            "run",
            "--allow=a.test",
            f"--mount={paddock.home}/app:/app",
            "--keep=a",
            "--out=out",
        ]
        + ["sh", "-c", "getent hosts a.test >/downloads/a"],
        "pull": ["image", "pull", f"oci-archive:{archive}"],
    }[command]

    def trace(*fault):
        """Returns the tracer's lines."""
        launcher = [
            *laptop.as_root_in_the_users_cgroups(),
            BUILD / "inject",
            "1",
            "0",
            *fault,
            "--",
        ]
        script = f"yes | {shlex.join(map(str, [*launcher, paddock.program, *words]))}"
        outcome = laptop.sh(script, ["env"], **paddock.env, INJECT_ID=str(UID))
        assert "status " in outcome.out, fault
        wait_until(lambda: not laptop.processes(), 5)
        deleted = laptop.sh(f"rm -rf {paddock.state} out")
        assert deleted.code == 0 and not files_of_subordinates(laptop), (fault, deleted)
        assert paddock.command("gc").code == 0 and not paddock.left_behind(), fault
        return [line.split() for line in outcome.out.splitlines()]

    paddock.share_home()
    lines = trace()
    steps = [
        line[1:4]
        for line in lines
        if line[0] == "step" and line[4].startswith("paddock")
        if call_names()[int(line[2])] not in UNSEEN
    ]
    assert ["status", "0"] in lines and len(steps) > 200
    for step in steps[:: int(os.environ.get("FAULTS_EVERY", 193))]:
        trace("kill", *step)


def test_a_kill_while_skopeo_writes_leaves_only_what_the_user_can_delete(paddock, layout):
    archive = paddock.home / "image.tar"
    image = layout.add(layer(file("large", "x" * (150 << 20))), compression=None)
    skopeo("copy", "--dest-oci-accept-uncompressed-layers", image, f"oci-archive:{archive}")
    pulling = paddock.spawn("image", "pull", f"oci-archive:{archive}")
    wait_until(lambda: any(path.stat().st_uid != UID for path in paddock.state.rglob("oci-put*")))
    pulling.kill()
    pulling.communicate()
    wait_until(lambda: not paddock.laptop.processes())
    assert files_of_subordinates(paddock.laptop, paddock.state)
    assert paddock.laptop.sh(f"rm -rf {paddock.state}").code == 0 and not paddock.state.exists()


@pytest.mark.parametrize("ranges", ["", f"{NAME}:{FIRST_SUBORDINATE}:1000\n"])
def test_too_few_subordinate_ids_refuse_the_run_and_the_advice_mends_it(paddock, ranges):
    for name in ["subuid", "subgid"]:
        (paddock.laptop.root / "etc" / name).write_text(f"other:100000:2900000\n{ranges}")
    refusal = paddock.refusal()
    assert "subordinate ids in /etc/subuid" in refusal and "sudo" in refusal
    assert paddock.command("mode").code == 1
    [finding] = json.loads(paddock.command("doctor", "--json").out)
    assert finding["status"] == "failed" and advice_in(finding["detail"]) == advice_in(refusal)
    paddock.laptop.administer(advice_in(refusal))
    assert paddock.output("echo", "ran") == "ran\n"


def test_ranges_by_number_and_in_pieces_are_enough(paddock):
    pieces = f"{UID}:{FIRST_SUBORDINATE + 40000}:30000\n{NAME}:{FIRST_SUBORDINATE}:41000\n"
    (paddock.laptop.root / "etc/subuid").write_text(pieces)
    assert paddock.output("echo", "ran") == "ran\n"


@pytest.mark.skipif(os.path.exists("/usr/bin/newuidmap"), reason="this machine has uidmap")
def test_a_missing_uidmap_refuses_the_run_and_its_package_mends_it(paddock):
    path = {"PATH": "/usr/bin:/bin"}
    assert advice_in(paddock.refusal(env=path)) == "sudo apt-get install uidmap"
    memory = paddock.laptop.folder / "memory"
    paddock.laptop.administer(f"mount -t overlay -o lowerdir={memory}/bin:/usr/sbin - /usr/sbin")
    assert paddock.output("echo", "ran", env={"PATH": "/usr/sbin"}) == "ran\n"


def test_no_new_privs_is_named(paddock):
    assert "no_new_privs" in paddock.refusal(launcher=["setpriv", "--no-new-privs"])


def test_a_runtime_folder_of_another_user_is_refused(paddock):
    (paddock.laptop.runtime / "paddock").mkdir(mode=0o777)
    assert "is not yours alone" in paddock.refusal()


@needs_v1
@pytest.mark.parametrize("limit, other", [("cpu", "pids"), ("pids", "cpu")])
def test_a_limit_that_is_not_delegated_refuses_the_run_unless_it_is_waived(paddock, limit, other):
    assert paddock.run(f"--waive={limit}", "true").result["waived"] == []
    [group] = [path for names, path in paddock.laptop.cgroups.items() if limit in names.split(",")]
    os.chown(group, 0, 0)
    for flags in [[], [f"--waive={other}"]]:
        refusal = paddock.refusal(*flags)
        assert f"its {limit} controller" in refusal and f"--waive {limit}" in refusal
    outcome = paddock.run(f"--waive={limit}", "--memory=16m", *PROBE, "/probe", "hog", 100)
    assert (outcome.result["waived"], outcome.result["reason"]) == ([limit], "oom")
    assert f"the {limit} limit was waived" in outcome.err
    assert paddock.open(*paddock.profile(waive=limit)).close().result["waived"] == [limit]
    assert "cpu" in paddock.refusal("--waive=memory")


@pytest.fixture
def root(paddock):
    """Root's own Paddock, beside the user's."""
    other = Paddock(paddock.laptop.folder)
    yield other
    other.stop_unfinished()


def test_a_users_kill_all_says_that_roots_runs_are_untouched(paddock, root):
    roots, own = root.start(*WAITING).ready(), paddock.start(*WAITING).ready()
    elsewhere = {"PADDOCK_STATE_DIR": str(paddock.home / "elsewhere")}
    unlisted = paddock.start(*WAITING, env=elsewhere).ready()
    own.process.send_signal(signal.SIGSTOP)
    said = paddock.command("kill", "--all")
    assert said.code == 0 and "root's runs are untouched" in said.err
    advice = re.search("not stopped: 1 rootless run .* `(.*) paddock kill --all` ends", said.err)[1]
    said = paddock.laptop.sh(f"{advice} {paddock.program} kill --all", **paddock.env)
    assert "also killed 1 rootless run" in said.err
    assert {run.finish().result["reason"] for run in [own, unlisted]} == {"stopped"}
    assert roots.finish("\n").code == 0 and paddock.command("gc").code == 0


def test_roots_kill_all_ends_rootless_runs_whatever_their_files_say(paddock, root):
    plain, stopped, hidden = [paddock.start(*WAITING).ready() for _ in range(3)]
    stopped.process.send_signal(signal.SIGSTOP)
    roots = root.start(*WAITING, env={"PADDOCK_STATE_DIR": str(root.home / "other")}).ready()
    for lease in paddock.slots.glob("*[0-9]"):
        lease.write_text(json.dumps({"pid": roots.process.pid, "state_dir": str(root.state)}))
    assert "not stopped: 3 rootless runs" in root.command("stop", "--all").err
    said = root.command("kill", "--all")
    assert said.code == 0 and "also killed 3 rootless runs" in said.err
    assert {run.finish().result["reason"] for run in [plain, stopped, hidden]} == {"stopped"}
    assert not paddock.laptop.processes() and roots.finish("\n").code == 0


def test_root_signals_no_parent_of_a_process_that_only_has_a_monitors_name(paddock, root):
    impostor = paddock.laptop.home / "paddock-monitor"
    impostor.symlink_to("/bin/cat")
    command = shlex.join(map(str, [*paddock.laptop.as_user(), "unshare", "-U", impostor]))
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen(f"{command}; echo alive", shell=True, text=True, **pipes) as parent:
        wait_until(lambda: children_of(parent.pid, "paddock-monitor"))
        assert root.command("kill", "--all").err == ""
        assert parent.communicate("")[0] == "alive\n"


@pytest.mark.parametrize("words", ["job report", "own ps", "mcp --base=report"])
def test_jobs_need_root(paddock, words):
    outcome = paddock.command(*words.split(), input="{}", env={"SUDO_UID": "61001"})
    assert outcome.code == 125 and "sudo" in outcome.err


def test_doctor_check_and_mode_say_which_mode_is_in_use(paddock, root):
    findings = {one["check"]: one for one in paddock.json("doctor", "--vm-emulate")}
    assert findings["mode"]["detail"] == "rootless"
    assert {findings[name]["status"] for name in ["gate", "outputs", "Chromium's sandbox"]} == {
        "ok"
    }
    for product, mode in [(paddock, "rootless"), (root, "root")]:
        assert product.json("check", "code")["mode"] == mode
        assert product.command("mode").out == f"{mode}\n"
    assert root.command("mode", env={"PADDOCK_ROOTLESS_OUTCOME": ""}).out == "root\n"


FROM_PYTHON = """
import paddock
print(paddock.run("echo ran", profile={"limits": {"memory": "64m"}})["mode"])
box = paddock.open(detach=True)
with paddock.attach(box.id) as again:
    print(again.python("6 * 7").value)
"""


def test_python_chooses_rootless_and_otherwise_says_what_it_lacks(paddock):
    env = {"PYTHONPATH": f"{REPO}/sdk/python/src", "PADDOCK_BIN": str(paddock.program)}
    script = f"python3 -B -c {shlex.quote(FROM_PYTHON)}"
    outcome = paddock.laptop.sh(script, **env)
    assert outcome.out == "rootless\n42\n", outcome
    assert "sudo" in paddock.laptop.sh(script, **env, PADDOCK_MODE="root").err.splitlines()[-1]
    (paddock.laptop.root / "etc/subuid").write_text("")
    assert "usermod" in paddock.laptop.sh(script, **env).err


def test_a_user_installs_in_the_home_and_the_printed_entry_needs_no_sudo(paddock):
    laptop = paddock.laptop
    installed = laptop.sh(f"{REPO}/install.sh --agent")
    assert installed.code == 0 and f"{laptop.home}/.local/bin to your PATH" in installed.out
    printed = laptop.sh(".local/bin/paddock mcp --print-config --keep a.txt --out saved")
    assert "sudo" not in printed.out + printed.err
    paddock.program, *words = entries_in(printed.out)[0]
    assistant = Assistant(paddock.spawn(*words))
    assistant.call("run_code", code="open('a.txt', 'w').write('text')")
    assert f"{laptop.home}/saved/" in assistant.call("save_file", path="a.txt")
    assistant.finish()
    (laptop.root / "etc/subuid").write_text("")
    printed = laptop.sh(".local/bin/paddock mcp --print-config")
    assert entries_in(printed.out)[0][0] == "sudo" and "usermod" in printed.err
    assert laptop.sh(f"{REPO}/install.sh --uninstall").code == 0
    assert not [path for path in laptop.home.glob(".local/**/*") if path.is_file()]
