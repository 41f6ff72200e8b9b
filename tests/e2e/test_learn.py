"""paddock learn, and --ask-hosts."""

import json

from harness import BROWSER, conforming, wait_until

PROXY = "-x http://agent-proxy:3128"


def learn(paddock, script, *flags, **options):
    outcome = paddock.command("learn", *flags, "--", "sh", "-c", script, **options)
    assert outcome.code == 0 and "not for untrusted work" in outcome.err, outcome
    return conforming("profile", json.loads(outcome.out)), outcome.err


def test_a_profile_from_the_shop_runs_its_task_and_blocks_the_rest(paddock, net):
    task, file = ["node", "/app/invoice.js", "http://shop.test/"], paddock.home / "learned.json"
    assert paddock.command("learn", "-o", file, *BROWSER, *task, env={"SUDO_UID": "77"}).code == 0
    profile = json.loads(file.read_text())
    assert profile["network"] == {
        "allow": ["http://shop.test"]
    } and file.stat().st_uid == paddock.caller(77)
    assert [rule["match"] for rule in profile["outputs"]] == ["invoice-*.pdf"]
    assert (profile["extends"], profile["limits"]["downloads"]) == ("browser", "1m")

    outcome = paddock.run("-p", file, "--out", paddock.home / "out")
    assert outcome.result["ok"] and [*paddock.home.glob("out/*/invoice-*.pdf")]
    assert not outcome.result["limits_hit"]
    assert paddock.output("-p", file, *task, "http://other.test/") == "blocked\n"
    assert (
        paddock.output("-p", file, "--allow=http://other.test", *task, "http://other.test/")
        == "reached\n"
    )


def test_each_scheme_and_port_is_learned_and_private_addresses_stay_closed(paddock, net):
    script = f"""curl -sk https://ok.test/; curl -s http://a.ok.test:8080/
                 curl -sk {PROXY} https://other.test:8443/
                 curl -s private.test; curl -s evil.test; curl -s 203.0.113.10; true"""
    profile, said = learn(paddock, script, "--deny", "evil.test", "--allow", "unused.test")
    assert profile["network"] == {
        "allow": ["http://a.ok.test:8080", "ok.test", "other.test:8443"],
        "deny": ["evil.test"],
    }
    assert "ok.test HTTP/2" in said and "private address" in said
    assert {seen["address"] for seen in net.seen("connection")} == {"203.0.113.10"}


def test_limits_have_headroom_and_a_task_without_sites_gets_no_network(paddock):
    script = "head -c 40m /dev/zero >/tmp/f; for n in $(seq 40); do echo a >/downloads/$n; done"
    profile, _ = learn(paddock, script, "-e", "MY_TOKEN=hunter22", "-e", "MODE=fast")
    assert (profile["limits"]["memory"], profile["limits"]["time"]) == ("128m", "30s")
    assert not {"network", "approval"} & {*profile}
    assert (profile["env"], profile["pass_env"]) == ({"MODE": "fast"}, ["MY_TOKEN"])
    assert paddock.run(*paddock.profile(**profile)).result["validation"] == "passed"


def test_a_failed_task_teaches_nothing(paddock):
    outcome = paddock.command("learn", "-o", paddock.home / "p.json", "false")
    assert outcome.code == 1 and not (paddock.home / "p.json").exists()


def test_an_unknown_host_is_put_to_a_person_once(paddock, net):
    script = f"""for n in 1 2 3; do curl -s ok.test & done; wait; curl -s {PROXY} ok.test
                 for n in 1 2; do curl -s other.test || echo refused; done
                 curl -s evil.test || echo denied"""
    running = paddock.start("--id=r", "--ask-hosts", "--deny=evil.test", "sh", "-c", script)
    for host, answer in [("ok.test", "approve"), ("other.test", "deny")]:
        [question] = wait_until(lambda: paddock.json("approvals"))
        assert question["kind"] == "host" and question["summary"].endswith(f" {host}:80")
        assert host not in net.lookups
        paddock.command(answer, question["id"])
    assert running.finish().out == "ok.test HTTP/1.1\n" * 4 + "refused\nrefused\ndenied\n"
    assert len(paddock.events("r", "question")) == 2 and {*net.lookups} == {"ok.test"}


def test_a_host_is_asked_about_at_the_terminal(paddock, net, terminal):
    running = paddock.start(
        "--ask-hosts", "sh", "-c", "curl -s ok.test; curl -s private.test", **terminal.options
    )
    for host in ["ok.test", "private.test"]:
        terminal.expect(f"{host}:80\r\nApprove? [y/N]")
        terminal.type("y\n")
    terminal.expect("private address")
    assert [entry["host"] for entry in running.finish().result["network"]["allowed"]] == ["ok.test"]
