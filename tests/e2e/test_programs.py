"""A program that works on the host works inside. `make test-clients` has the larger programs."""

import json
import os
import shutil
import subprocess

import pytest

from harness import BROWSER, with_mounts


def test_programs_see_the_runs_limits_and_cannot_change_them(paddock):
    flags = ["--memory=256m", "--cpus=1"]
    heap = paddock.output(*flags, "node", "-p", "v8.getHeapStatistics().heap_size_limit")
    assert int(heap) < 300 << 20
    assert paddock.python("import os; print(os.cpu_count())", *flags) == "1\n"
    script = """cd /sys/fs/cgroup; file=$(ls memory.max memory/memory.limit_in_bytes 2>/dev/null)
        cat $file; echo 1G 2>/dev/null >$file || find . -mindepth 2 -type d | wc -l"""
    assert paddock.sh(script, *flags).out.split() == [str(256 << 20), "0"]


def test_git_accepts_a_repository_at_the_top_of_a_mount(paddock, tmp_path):
    script = """git init -q repo; cd repo; echo x >file; git add .
        git -c user.name=a -c user.email=a@ok.test commit -qm subject; git worktree add -q ../tree
        chown -R 4321:4321 . ../tree"""
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    for top in ["repo", "tree"]:
        mounts = [f"--mount={tmp_path / path}" for path in [top, f"{top}/.git", "repo/.git"]]
        script = "git log --format=%s; git status --short; ! touch new 2>/dev/null"
        assert paddock.shell(script, *mounts, "-w", tmp_path / top) == "subject\n"


def test_a_conda_runtime_is_activated_for_payload_exec_and_check(paddock, tmp_path):
    files = {
        "bin/tool": "",
        "conda-meta/state": json.dumps({"env_vars": {"OWN": "user", "GONE": "***unset***"}}),
        "etc/conda/env_vars.d/a.json": json.dumps({"OWN": "package", "LISTED": "listed"}),
        "etc/conda/activate.d/a.sh": "[[ -d $CONDA_PREFIX ]] && "
        "export SET=$LISTED-too CHOSEN=no; echo noise",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    test = 'test "$OWN $LISTED $SET $CHOSEN $GONE" = "user listed listed-too yes "'
    flags = paddock.profile(outputs=[{"match": "a", "check": ["sh", "-c", test]}])
    script = f"{test} && echo ready | tee /downloads/a; read x"
    running = paddock.start(
        *flags, "--id=r", "--runtime", tmp_path, "-eCHOSEN=yes", "sh", "-c", script
    )
    running.ready()
    assert paddock.command("exec", "r", "sh", "-c", test).code == 0
    assert running.finish("\n").result["validation"] == "passed"
    (tmp_path / "etc/conda/activate.d/b.sh").write_text("exit 3")
    assert "activate.d" in paddock.refusal("--runtime", tmp_path)


@pytest.mark.parametrize("options, sandbox", [("", "off"), ("{chromiumSandbox: true}", "on")])
@pytest.mark.container_only(
    "Chromium takes minutes under emulation; slow/test_vm_workloads.py has it"
)
def test_playwright_finds_the_browser_by_itself(paddock, options, sandbox):
    script = f"""require("playwright-core").chromium.launch({options}).then(async (browser) => {{
        console.log(await (await browser.newPage()).evaluate("6 * 7"));
        await browser.close(); }})"""
    outcome = paddock.run(*BROWSER, "node", "-e", script)
    assert (outcome.out, outcome.result["browser_sandbox"]) == ("42\n", sandbox), outcome.err
    assert ("chromium_sandbox=True" in outcome.err) == (sandbox == "off")


def test_what_a_browser_saves_in_its_home_can_be_published(paddock, tmp_path):
    paddock.shell("echo x >~/Downloads/a", "-pbrowser", "--id=r", "--keep=a", "--out", tmp_path)
    assert (tmp_path / "r/a").read_text() == "x\n"


def test_a_root_tree_keeps_its_homes_and_hides_their_credentials(paddock, tmp_path):
    tree = tmp_path / "tree"
    for path in ["var/lib/a", "home/app/a", "root/a", ".venv/a", "home/app/.ssh/id", "bin/a"]:
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_text(f"{path}\n")
    shutil.copy(shutil.which("busybox"), tree / "bin")
    subprocess.run(["chown", "-R", "4321", tree / "home/app"], check=True)
    for private in ["root", "home/app"]:
        (tree / private).chmod(0o700)
    os.mkfifo(tree / "fifo")
    (tree / "home/out").symlink_to(tmp_path)
    script = """busybox cat /var/lib/a /home/app/a /root/a /.venv/a; busybox touch ~/writable
        busybox ls /home/app/.ssh /home/out/tree /fifo 2>/dev/null"""
    outcome = paddock.run("--root", tree, "/bin/busybox", "sh", "-c", script)
    assert outcome.out.split() == ["var/lib/a", "home/app/a", "root/a", ".venv/a"], outcome.err
    assert "/home/app/.ssh" in outcome.err


# Where each distribution keeps its bundle, and the links that lead there.
LAYOUTS = {
    "arch": (
        "/etc/ca-certificates/extracted/tls-ca-bundle.pem",
        ["/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/cert.pem"],
    ),
    "fedora": (
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        ["/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/tls/cert.pem"],
    ),
    "opensuse": ("/var/lib/ca-certificates/ca-bundle.pem", ["/etc/ssl/ca-bundle.pem"]),
}


def without_bundle(tmp_path):
    """Commands that give /etc and /var/lib a private upper layer, and empty /etc/ssl."""
    commands = [f"mount -t tmpfs none {tmp_path}", f"cd {tmp_path}", "mkdir -p e/u e/w v/u v/w"]
    commands += ["cp /etc/hosts /etc/resolv.conf e/u"]
    for layer, place in [("e", "/etc"), ("v", "/var/lib")]:
        layers = f"lowerdir={place},upperdir={layer}/u,workdir={layer}/w"
        commands += [f"mount -t overlay -o {layers} none {place}"]
    return [*commands, "mount -t tmpfs none /etc/ssl"]


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("rule", ["ok.test", {"host": "ok.test", "requests": ["allow GET /*"]}])
@pytest.mark.root_only("with the user's /etc, it would stack three overlays")
def test_the_certificates_of_other_distributions_are_found(paddock, net, tmp_path, name, rule):
    bundle, links = LAYOUTS[name]
    commands = [*without_bundle(tmp_path), f"install -D -m 644 {net.ca} {bundle}"]
    commands += [f"mkdir -p $(dirname {link}); ln -sr {bundle} {link}" for link in links]
    commands += ["install -D -m 644 /dev/null /etc/crypto-policies/config"]
    script = "; ".join(f"curl -sf --cacert {link} https://ok.test/" for link in links)
    flags = paddock.profile(network={"allow": [rule]})
    paddock.shell(
        f"{script}; cat /etc/crypto-policies/config", *flags, launcher=with_mounts(*commands)
    )
    assert len(net.seen("request")) == len(links)


def test_a_gate_without_roots_is_refused_and_ca_file_mends_it(paddock, net, tmp_path):
    flags = paddock.profile(network={"allow": [{"host": "ok.test", "requests": ["allow GET /*"]}]})
    launcher = with_mounts(*without_bundle(tmp_path))
    assert "--ca-file" in paddock.refusal(*flags, launcher=launcher)
    paddock.shell("curl -sf https://ok.test/", *flags, "--ca-file", net.ca, launcher=launcher)
