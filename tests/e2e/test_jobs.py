"""paddock job and paddock own, through the sudoers recipe."""

import json
import re
from pathlib import Path

import pytest

from harness import conforming, wait_until
from host import EXAMPLES, USERS


def running(host):
    return [run["id"] for run in json.loads(host.run("root", "paddock ps --json").out)]


def start(host, user, run_id):
    job = json.dumps({"id": run_id, "command": ["sleep", "300"]})
    process = host.spawn(user, f"echo '{job}' | sudo -n paddock job report; echo $?")
    wait_until(lambda: run_id in running(host))
    return process


def test_a_user_runs_a_job_and_alone_can_read_its_files(host):
    script = 'echo "$A $PADDOCK_TASK" | tee /downloads/report.txt'
    job = {
        "id": "j",
        "command": ["sh", "-c", script],
        "env": {"A": "do"},
        "task": "this",
        "labels": {"k": "v"},
    }
    outcome = host.job(**job)
    assert conforming("result", outcome.result)["submitter"] == USERS["first"]
    assert outcome.code == 0 and "do this\n" in outcome.err
    folder = outcome.result["out_dir"]
    assert host.run("first", f"cat {folder}/report.txt").out == "do this\n"
    assert "denied" in host.run("second", f"cat {folder}/report.txt").err
    assert "denied" in host.run("first", f"ln -s /etc {folder}/../next").err
    assert host.run("first", f"rm {folder}/*").code == 0
    assert host.job(**job).result["reason"] == "already_done"
    assert host.run("first", f"ls {folder}/..").out == "j\n"
    assert "denied" in host.run("second", f"ls {Path(folder).parent}").err


def test_each_caller_has_its_own_ids(host):
    job = {"id": "j", "command": ["sh", "-c", "echo $WHO | tee /downloads/report.txt"]}
    for user in USERS:
        assert host.job(user, **job, env={"WHO": user}).result["reason"] == "exited"
    assert host.run("root", "paddock run -q --id j echo root").out == "root\n"
    for user in USERS:
        assert host.job(user, **job, env={"WHO": user}).result["reason"] == "already_done"
        assert host.run(user, "sudo -n paddock own logs j").out == f"{user}\n"
        assert host.run("root", f"paddock logs j@{USERS[user]}").out == f"{user}\n"
    assert host.run("root", "paddock logs j").out == "root\n"
    assert host.run("second", f"sudo -n paddock own logs j@{USERS['first']}").code == 125


def test_a_stop_never_misses_a_namesake_in_silence(host):
    assert host.run("root", "paddock run --id j true").code == 0
    name = f"j@{USERS['first']}"
    job = json.dumps({"id": "j", "command": ["sleep", "300"]})
    process = host.spawn("first", f"echo '{job}' | sudo -n paddock job report; echo $?")
    wait_until(lambda: name in running(host))
    missed = host.run("root", "paddock kill j")
    assert missed.code == 125 and name in missed.err
    assert host.run("root", f"paddock kill {name}").code == 0
    assert process.communicate()[0] == "137\n"


def test_a_submitter_may_hide_more_and_rerun_but_not_loosen(host):
    host.base(command=["echo", "password=hunter2"])

    def job(flags):
        return host.run("first", f"sudo -n paddock job report --id j {flags}", "{}")

    assert job("").out == "password=hunter2\n"
    assert job("--again --redact all").out == "password=[REDACTED]\n"
    for flags in ["--redact none", "--repeat-approved", "--cgroup-parent /"]:
        refused = job(f"--again {flags}")
        assert (refused.code, refused.out) == (125, ""), flags


SIZES = "memory downloads scratch shm log debug transfer".split()
OTHER_RULES = """other.test http://ok.test ok.test:8443 tcp://ok.test:443 .one.test *.one.test
                 bad.ok.test""".split()
WIDER = [
    {"pool": {"size": 2}},
    *({key: "/etc"} for key in ["extends", "root", "seccomp", "browser", "workdir"]),
    *({key: "/etc"} for key in ["workspace", "login"]),
    *({key: ["/etc"]} for key in ["mounts", "runtimes", "redact"]),
    *({key: False} for key in ["display", "require_browser_sandbox", "writable_root"]),
    *({key: "never"} for key in ["image", "pull", "user"]),
    *({key: ["other"]} for key in ["images", "entrypoint"]),
    {"isolation": "container"},
    {"waive": "cpu"},
    {"vm": {"qemu": "/bin/sh"}},
    *({"limits": {key: "1000g"}} for key in SIZES),
    *({"limits": {key: 4000}} for key in ["cpus", "pids", "time", "grace"]),
    *({"budget": {key: 11}} for key in ["turns", "tokens", "usd"]),
    *({"network": {key: True}} for key in ["allow_public", "ask_hosts"]),
    *({"network": {"allow": [rule]}} for rule in OTHER_RULES),
    {"network": {"allow": [{"host": "ok.test", "requests": ["allow POST /*"]}]}},
    {"network": {"only": ["other.test"]}},
    {"network": {"private": ["10.0.0.0/8"]}},
    {"network": {"resolve": {"ok.test": "127.0.0.1"}}},
    {"network": {"publish": [80]}},
    {"network": {"ca_file": "/etc/shadow"}},
    {"network": {"upstream_proxy": "http://evil.test:3128"}},
    {"pass_env": ["HOME"]},
    {"env": {"TZ": "x"}},
    *({key: {"S": {"file": "/etc/shadow"}}} for key in ["secrets", "secret_env"]),
    {"redact_stdout": "none"},
    *[{"debug": "/etc"}, {"record": "off"}, {"record_to": ["age1a"]}, {"record_size": "1m"}],
    {"apis": [{"host": "evil.test", "kind": "openai", "key": {"file": "/etc/shadow"}}]},
    {"approval": {"command": ["true"]}},
    {"budget": {"prices": {}}},
    {"agent": {"confirm": {"purchase": "allow"}}},
    {"outputs": [{"match": "a", "schema": "/etc/shadow"}]},
]  # fmt: skip


def test_every_key_that_would_widen_the_base_is_refused(host):
    network = {"allow": [".ok.test", "one.test"], "deny": ["bad.ok.test"]}
    host.base(
        command=["echo", "started"],
        network=network,
        pass_env=["TZ"],
        budget=dict.fromkeys(["turns", "tokens", "usd"], 10),
    )
    for job in WIDER:
        outcome = host.job(**job)
        assert outcome.code == 125 and "started" not in outcome.err, job
        assert [*job][0] in outcome.err and re.search("a job (sets|can)", outcome.err), outcome.err
    keys = json.loads((EXAMPLES / "../../profiles/schema/profile.json").read_text())["properties"]
    assert {*keys} - {key for job in WIDER for key in job} <= {
        "version",
        "cdp",
        "comment",
        "$schema",
        "command",
        "labels",
    }
    narrower = {"limits": {"memory": "64m", "time": 9}, "budget": {"turns": 10}}
    assert "started" in host.job(**narrower, network={"allow": ["*.a.ok.test", "one.test"]}).err


def test_a_job_narrows_the_hosts_and_the_request_rules_stay(host, net):
    shop = {"host": "shop.ok.test", "requests": ["allow GET /*"]}
    host.base(network={"allow": [".ok.test", "other.test", shop]})
    script = """curl -sk https://other.test/; curl -sk https://a.ok.test/
                curl -sk https://shop.ok.test/ -d buy; echo"""
    host.job(command=["sh", "-c", script], network={"allow": [".ok.test"], "deny": ["a.ok.test"]})
    assert not net.seen("connection")
    host.job(command=["sh", "-c", script])
    assert [seen["host"] for seen in net.seen("request")] == ["other.test"]


def test_the_recipe_grants_nothing_else(host):
    for words in ["run true", "job other", "ps", "kill --all", "approve x"]:
        assert "password is required" in host.run("first", f"sudo -n paddock {words}").err
    for words in ["run true", "open", "pause x", "mcp", "gc", "own ps"]:
        assert "usage: paddock own" in host.run("first", f"sudo -n paddock own {words}").err
    for words in ["--out /etc", "--result /etc/result"]:
        assert "names no path" in host.run("first", f"sudo -n paddock job report {words}", "{}").err
    assert "no base profile" in host.run("root", "paddock job ../profiles/report", "{}").err


@pytest.mark.parametrize(
    "change", ["chmod g+w report.json", "chown first parent.json", "chmod o+w ."]
)
def test_a_base_that_another_user_could_change_is_refused(host, change):
    host.base(extends="./parent.json", command=["true"])
    host.run("root", "echo {} >/etc/paddock/profiles/parent.json")
    assert host.job().code == 0
    host.run("root", f"cd /etc/paddock/profiles; {change}")
    assert "users other than root" in host.job().result["detail"]


def test_the_bases_commands_do_not_run_as_the_submitter(host):
    key = {"command": ["sh", "-c", "id -u >/etc/who; echo the-key"]}
    host.base(command=["true"], apis=[{"host": "api.openai.com", "kind": "openai", "key": key}])
    assert host.job().code == 0 and (host.root / "etc/who").read_text() == "0\n"


def test_a_user_sees_and_stops_only_its_own_runs(host):
    first, second = start(host, "first", "one"), start(host, "second", "two")
    assert [
        run["id"] for run in json.loads(host.run("first", "sudo paddock own ps -a --json").out)
    ] == ["one"]
    for verb in ["logs", "inspect", "stop", "kill"]:
        assert "there is no run two" in host.run("first", f"sudo paddock own {verb} two").err
    assert all(
        host.run("first", f"sudo paddock own {verb} one").code == 0 for verb in ["logs", "inspect"]
    )
    host.run("first", "sudo paddock own stop --all")
    assert first.communicate()[0] == "143\n" and running(host) == ["two"]
    assert "there is no run one" in host.run("second", "sudo paddock own stop one").err
    host.run("root", "SUDO_UID=5 paddock kill --all")
    assert second.communicate()[0] == "137\n"


def test_a_job_stops_when_its_caller_dies(host):
    caller = start(host, "first", "orphan")
    caller.kill()
    caller.communicate()
    result = json.loads(host.run("root", "paddock inspect --json orphan").out)
    assert result["reason"] == "stopped" and "caller" in result["detail"]


def test_the_python_example_starts_cancels_and_reads(host):
    outcome = host.run("first", "python3 -", (EXAMPLES / "caller.py").read_text())
    assert re.fullmatch(r"the slow job: stopped\nthe quick job: .*UTC.*\n", outcome.out), outcome


def test_the_cron_example_runs_once_a_day_and_writes_metrics(host):
    lines = [
        line.split(" root ")[1]
        for line in (EXAMPLES / "cron").read_text().splitlines()
        if " root " in line
    ]
    job, metrics = (line.replace("\\%", "%") for line in lines)
    folder = "/var/lib/prometheus/node-exporter"
    outcome = host.run(
        "root", f"mkdir -p {folder}; {job}; {job}; {metrics}; cat {folder}/paddock.prom"
    )
    assert len([*host.root.glob("var/spool/paddock/0/report-*/report.txt")]) == 1
    assert 'paddock_retries_refused_total{why="already_done"} 1\n' in outcome.out


def test_the_ci_example_checks_and_runs(host):
    host.base(command=["sh", "-c", "echo a >/downloads/a"], outputs=["a"])
    script = f"cd /var/spool; {EXAMPLES}/ci /etc/paddock/profiles/report.json build-7"
    assert (
        host.run("root", script).code == 0
        and (host.root / "var/spool/artifacts/build-7/a").exists()
    )
    host.base(command=["true"], network={"allow_public": True})
    assert host.run("root", script).code == 1
