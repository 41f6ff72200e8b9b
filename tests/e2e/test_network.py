"""What a run can reach, through the gate."""

import hashlib
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import BROWSER, PYTHON, leased_processes, living_processes, wait_until
from internet import EVIL, OK, OK6, OWN, PRIVATE

PROXY = "http://agent-proxy:3128"
NODE_TRUST = "NODE_EXTRA_CA_CERTS=/etc/paddock/ca.pem"
NODE_FETCH = "fetch(process.argv[1]).then((r) => r.text()).then((t) => console.log(t.trim()))"
NODE_TUNNEL = """
require("http").request({host: "agent-proxy", port: 3128, method: "CONNECT", path: "ok.test:443"})
  .on("connect", (_, socket) => require("https").get("https://ok.test/", {socket, agent: false},
    (response) => response.pipe(process.stdout))).end()
"""
URLLIB = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode().strip())"


@pytest.fixture
def site(paddock, net):
    """Runs a command with the mocks' CA and the given flags, which are one string."""

    def run(flags, *command, base="code", wait=True, env={}, **network):
        profile = paddock.profile(extends=base, network={"ca_file": net.ca, **network})
        running = paddock.start(*BROWSER[2:], *profile, *flags.split(), "--", *command, env=env)
        return running.finish() if wait else running

    return run


@pytest.fixture
def wire(site):
    """Evaluates a Python expression inside, with tests/payloads/wire.py at hand."""

    def run(flags, expression):
        script = f"from wire import *; import json; print(json.dumps({expression}))"
        outcome = site(f"-w /app {flags}", PYTHON, "-c", script)
        assert outcome.code == 0, outcome.err
        return json.loads(outcome.out), outcome.result["network"]

    return run


def curl(*words):
    return "curl", "-sS", "--max-time", "60", *words


def reasons(network, kind="blocked"):
    return {(entry["host"], entry["port"]): entry["why"] for entry in network[kind]}


def gates():
    return living_processes(lambda status: status["Name"] == "paddock-gate")


@pytest.mark.parametrize(
    "command",
    [
        curl("https://ok.test/"),
        curl("-x", PROXY, "https://ok.test/"),
        curl("http://ok.test/"),
        curl("-x", PROXY, "http://ok.test/"),
        curl("-p", "-x", PROXY, "http://ok.test/"),
        (PYTHON, "-c", URLLIB, "https://ok.test/"),
        (f"https_proxy={PROXY}", PYTHON, "-c", URLLIB, "https://ok.test/"),
        (NODE_TRUST, "node", "-e", NODE_FETCH, "https://ok.test/"),
        (NODE_TRUST, "node", "-e", NODE_TUNNEL),
    ],
)
def test_clients_reach_an_allowed_site_with_an_empty_environment(site, command):
    outcome = site("--allow ok.test --allow http://ok.test", "env", "-i", *command)
    assert outcome.out.startswith("ok.test HTTP/"), outcome
    [entry] = outcome.result["network"]["allowed"]
    assert (entry["host"], entry["connections"]) == ("ok.test", 1)
    assert entry["bytes_in"] > 50 < entry["bytes_out"] and not outcome.result["network"]["blocked"]


@pytest.mark.parametrize("proxy", [[], [PROXY]])
@pytest.mark.container_only(
    "Chromium takes minutes under emulation; slow/test_vm_workloads.py has it"
)
def test_chromium_loads_a_site_over_http2(site, proxy):
    visit = ["node", "/app/visit.js", "https://ok.test/", *proxy]
    outcome = site("--allow ok.test", *visit, base="browser")
    assert outcome.out == "ok.test HTTP/2.0\n" and "blocked" not in outcome.err


@pytest.mark.container_only(
    "Chromium takes minutes under emulation; slow/test_vm_workloads.py has it"
)
def test_a_page_cannot_reach_a_denied_host_until_it_is_allowed(site, net):
    escape = ["node", "/app/escape.js", "evil.test", EVIL]
    tap = net.tap(EVIL)
    outcome = site("--allow ok.test", *escape, base="browser")
    assert outcome.out == "undefined\n" and tap.count() == 0 and "evil.test" not in net.lookups
    assert "evil.test (--allow evil.test)" in outcome.err and f"--allow {EVIL}" in outcome.err

    tap = net.tap(EVIL)
    outcome = site(f"--allow ok.test --allow evil.test --allow {EVIL}", *escape, base="browser")
    assert outcome.out == "echo\n" and tap.count() > 0
    paths = {seen["url"] for seen in net.seen("request") if seen["host"] in ("evil.test", EVIL)}
    assert paths == {
        f"/{way}" for way in "websocket redirected image fetch iframe worker literal".split()
    }


@pytest.mark.container_only("it takes minutes under emulation")
def test_a_gigabyte_arrives_intact(site):
    expected = hashlib.md5()
    for index in range(1024):
        unit = f"{index},".encode()
        expected.update((unit * ((1 << 20) // len(unit) + 1))[: 1 << 20])
    script = "curl -sS --http1.1 'https://ok.test/big?mb=1024' | md5sum"
    outcome = site("--allow ok.test --cpus 2", "sh", "-c", script)
    assert outcome.out.split()[0] == expected.hexdigest()
    assert outcome.result["network"]["allowed"][0]["bytes_in"] > 1 << 30


@pytest.mark.parametrize("network", [{}, {"network": {"allow": []}}])
def test_an_empty_allowlist_allows_nothing(paddock, net, network):
    tap = net.tap(OK)
    script = f"for u in https://ok.test http://{OK}; do curl -k $u; curl -kx {PROXY} $u; done"
    assert "HTTP" not in paddock.sh(script, *paddock.profile(**network)).out
    assert tap.count() == 0 and not net.lookups


def test_spellings_of_a_name_are_one_name(wire, net):
    good = [b"OK.test.:443", b"xn--bcher-kva.test:443", b"ok.test"]
    bad = [b"[ok.test]:443", b"ok.test..:443", b"ok.test\0.evil.test:443", b"ok.test:443@evil.test"]
    bad += ["bücher.test:443".encode(), b"ok%2etest:443", b"3405803786:443", b"ok.test:65979"]
    flags = "--allow https://Ok.Test./ --allow BÜCHER.test"
    found, network = wire(flags, f"[connect_status(target) for target in {good + bad}]")
    assert found == [200] * len(good) + [400] * len(bad)
    assert {*net.lookups} == {"ok.test", "xn--bcher-kva.test"}
    assert {*reasons(network).values()} == {"malformed"}
    assert sum(entry["count"] for entry in network["blocked"]) == len(bad)


@pytest.mark.parametrize(
    "flags, reached",
    [
        ("--allow ok.test", ["ok.test"]),
        ("--allow .ok.test", ["ok.test", "a.ok.test", "a.b.ok.test"]),
        ("--allow *.ok.test", ["a.ok.test", "a.b.ok.test"]),
        ("--allow .ok.test --allow a.b.ok.test --deny .b.ok.test", ["ok.test", "a.ok.test"]),
        ("--allow-public --deny .ok.test", ["notok.test", "ok.test.evil.test"]),
    ],
)
def test_rules_match_whole_labels_and_denied_names_are_never_looked_up(wire, net, flags, reached):
    names = ["ok.test", "a.ok.test", "a.b.ok.test", "notok.test", "ok.test.evil.test"]
    answers = f"[n for n in {names} if talk((n, 443), hello(n)).startswith('\\x16')]"
    statuses = f"[n for n in {names} if connect_status(n.encode()) == 200]"
    found, network = wire(flags, f"[{answers}, {statuses}]")
    assert found == [reached, reached] and {*net.lookups} == {*reached}
    assert {entry["host"] for entry in network["blocked"]} == {*names} - {*reached}


def test_a_rule_opens_one_port_and_scheme(wire, site, net):
    get = "'GET / HTTP/1.0\\r\\n\\r\\n'"
    tries = f"""[talk(('ok.test', 8443), hello('ok.test'))[:1], talk(('ok.test', 80), {get})[:12],
        talk(('ok.test', 443), {get}), talk(('ok.test', 5432), 'ping'),
        connect_status(b'ok.test:22')]"""
    found, network = wire("--allow ok.test --allow other.test:8443", tries)
    assert found == ["E", "ECONNREFUSED", "ECONNRESET", "ECONNREFUSED", 403]
    assert reasons(network) == {
        ("ok.test", p): "port_not_allowed" for p in [8443, 80, 443, 5432, 22]
    }
    assert not net.seen("connection")
    found, _ = wire("--allow ok.test:8443 --allow http://ok.test --allow tcp://ok.test:5432", tries)
    assert found == ["\x16", "HTTP/1.1 200", "ECONNREFUSED", "hello\nping", 403]
    outcome = site("--allow ok.test", *curl("-x", PROXY, "http://ok.test:81/"))
    assert "--allow http://ok.test:81" in outcome.out and "--allow http://ok.test:81" in outcome.err


def test_the_server_name_must_agree_however_the_hello_is_cut(wire, net):
    forms = "[[h], [bytes([b]) for b in h], [in_records(h, 1)], [in_records(h, 100)]]"
    tries = f"""[[talk(('ok.test', 443), *form)[:1] for form in {forms}]
        for h in map(hello, ['ok.test', 'other.test', None])]"""
    found, network = wire("--allow ok.test --allow other.test", tries)
    assert found == [["\x16"] * 4, ["E"] * 4, ["E"] * 4] and len(net.seen("connection")) == 4
    assert [(entry["why"], entry["count"]) for entry in network["blocked"]] == [
        ("name_mismatch", 8)
    ]
    tunnel = "talk(PROXY, b'CONNECT ok.test:443 HTTP/1.1\\r\\n\\r\\n' + hello(n))"
    found, _ = wire("--allow ok.test", f"['\\x16' in {tunnel} for n in ['ok.test', 'evil.test']]")
    assert found == [True, False]


@pytest.mark.parametrize("address, prefix", [("('ok.test', 80)", ""), ("PROXY", "http://ok.test")])
def test_each_request_of_a_connection_must_name_its_host(wire, net, address, prefix):
    good = f"GET {prefix}/ HTTP/1.1\r\nHost: OK.test\r\n\r\n"
    wrong = {
        good.replace("OK.test", "evil.test"): 403,
        "GET http://evil.test/ HTTP/1.1\r\nHost: ok.test\r\n\r\n": 403,
        good.replace("\r\n\r\n", "\r\nHost: evil.test\r\n\r\n"): 400,
        good.replace("\r\n\r\n", "\r\nHost : evil.test\r\n\r\n"): 400,
        good.replace(
            "\r\n\r\n", "\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n"
        ): 400,
        good.replace("\r\n\r\n", f"\r\nBig: {'x' * 66000}\r\n\r\n"): 400,
        good.replace("\r\n\r\n", f"\r\nBig: {'x' * 8000}\r\n\r\n"): 200,
    }
    tries = f"[statuses(talk({address}, {good * 2!r}, wrong)) for wrong in {[*wrong]}]"
    found, _ = wire("--allow http://ok.test", tries)
    assert found == [[200, 200, status] for status in wrong.values()]
    assert [seen["host"] for seen in net.seen("request")] == ["ok.test"] * (2 * len(wrong) + 1)


def test_plain_http_passes_bodies_and_failures_as_they_are(site, wire, net):
    script = """head -c 5000000 /dev/urandom >f; sha256sum <f | cut -c-64
        for h in X:y Transfer-Encoding:chunked; do curl -sH $h -T f ok.test/sum; echo; done
        curl -s -w '%{size_download} %{num_connects}\\n' -o x ok.test/big?mb=9 -o x ok.test/empty
        curl -sI ok.test/big?mb=1 ok.test | grep -c 200; curl -0s ok.test/big?mb=1 | wc -c
        curl -s ok.test/cut >/dev/null || echo failed"""
    lines = site("--allow http://ok.test", "sh", "-c", script).out.splitlines()
    assert lines[1:] == [lines[0], lines[0], f"{9 << 20} 1", "0 0", "2", f"{1 << 20}", "failed"]
    upgrade = "GET / HTTP/1.1\r\nHost: ok.test\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n"
    echo = f"""[(s := socket.create_connection(('ok.test', 80)))
        .send({upgrade % 'websocket'!r}.encode()),
        s.recv(999)[:12].decode(), s.send(b'\\x81\\x82\\0\\0\\0\\0hi'), s.recv(9)[2:].decode(),
        statuses(talk(('ok.test', 80), {upgrade % 'h2c'!r}))]"""
    found, _ = wire("--allow http://ok.test", echo)
    assert (found[1], found[3], found[4]) == ("HTTP/1.1 101", "hi", [200])


def test_the_stub_answers_over_udp_and_tcp_and_asks_nobody_for_addresses(wire, net):
    queries = """[question([b'a', b'ok', b'test']), question([b'ok', b'test'], 28),
        question([b'secret', b'ok', b'test'], 65), question([b'secret', b'evil', b'test']),
        question([b'ok.test']), question([b'ok', b'test'])[:-3]]"""
    found, network = wire(
        "--allow .ok.test", f"[[ask(q, kind) for q in {queries}] for kind in (1, 2)]"
    )
    assert found == [[[0, 1], [0, 0], [0, 0], [3, 0], [3, 0], [1, 0]]] * 2 and not net.lookups
    assert reasons(network) == {
        ("secret.evil.test", 0): "not_allowed",
        ("(unknown)", 53): "malformed",
    }


def test_other_traffic_fails_at_once_and_the_payloads_ports_are_its_own(site, net):
    script = f"""
import socket
for port in [443, 53, 3128]:
    with socket.create_server(("", port)):
        socket.create_connection(("localhost", port))
unlisted = [(2, "ok.test", 443), (2, "{OK}", 53), (1, "{OK}", 443), (1, "{OK}", 22)]
for kind, host, port in unlisted * 20:
    peer = socket.socket(type=kind)
    peer.settimeout(20)
    try:
        peer.connect((host, port)), peer.send(b"x"), peer.recv(1)
    except ConnectionRefusedError:
        print("refused")
"""
    tap = net.tap(OK)
    outcome = site("--allow ok.test", PYTHON, "-c", script)
    assert outcome.out == "refused\n" * 80 and tap.count() == 0
    assert reasons(outcome.result["network"]) == {(OK, 443): "not_allowed", (OK, 22): "not_allowed"}


def test_private_and_own_addresses_need_a_grant(wire, net):
    names = ["private.test", "mapped.test", "own.test", "loopback.test", PRIVATE]
    rules = " ".join(f"--allow {name}" for name in names)
    tries = f"[connect_status(name.encode()) for name in {names}]"
    with socket.create_server(("", 443)) as own:
        own.setblocking(False)
        found, network = wire(rules, tries)
        assert found == [403] * 5 and {*reasons(network).values()} == {"private_address"}
        assert not net.seen("connection") and pytest.raises(BlockingIOError, own.accept)
        grants = (
            f"--allow-private 10.9.0.0/16 --allow-private {OWN} --resolve loopback.test=127.0.0.1"
        )
        assert wire(f"{rules} {grants}", tries)[0] == [200, 403, 200, 200, 200]


def test_only_checked_addresses_are_dialled_with_fallback(site, net):
    urls = [f"https://{name}.test/" for name in ["mixed", "fallback", "six", "hosts", "pinned"]]
    outcome = site(f"--allow-public --resolve Pinned.test={PRIVATE}", *curl(*urls))
    assert outcome.out.count("HTTP/2.0") == 5
    assert [seen["address"] for seen in net.seen("connection")] == [OK, OK, OK6, OK, PRIVATE]
    assert {*net.lookups} == {"mixed.test", "fallback.test", "six.test"}
    assert site(f"--resolve pinned.test={OK}", *curl("https://pinned.test/")).code != 0
    assert site(f"--allow ok.test --deny {OK}", *curl("https://ok.test/")).code != 0


def test_an_unreachable_site_is_told_from_a_blocked_one(wire, site, net):
    flags = "--allow absent.test --allow ok.test:444"
    found, network = wire(flags, "[connect_status(b'absent.test'), connect_status(b'ok.test:444')]")
    assert found == [502, 502] and not network["blocked"] and not network["allowed"]
    assert [*reasons(network, "unreachable").values()] == ["not_resolved", "no_connection"]
    assert {*net.lookups} == {"absent.test", "ok.test"}
    assert "could not reach absent.test" in site(flags, *curl("https://absent.test/")).err


def test_explain_names_a_blocked_host_while_the_run_goes_on(site):
    running = site("--explain --allow ok.test", "sh", "-c", "curl -s evil.test; read x", wait=False)
    assert "paddock: evil.test is blocked (--allow evil.test)\n" in running.process.stderr
    assert running.finish("\n").code == 0


def test_an_upstream_proxy_carries_everything(site, net, tmp_path):
    (tmp_path / "auth").write_bytes(b"user:pass word\r\n")
    flags, urls = "--allow ok.test --allow http://ok.test", ["https://ok.test/", "http://ok.test/a"]
    for auth in [{"file": str(tmp_path / "auth")}, {"env": "AUTH"}]:
        net.forget()
        proxy = {"url": "http://proxy.test:3128", "auth": auth}
        everything = curl(*urls, "https://evil.test/")
        outcome = site(flags, *everything, upstream_proxy=proxy, env={"AUTH": "user:pass word"})
        assert outcome.out == "ok.test HTTP/2.0\nfrom the proxy\n"
        assert [seen["url"] for seen in net.seen("proxied")] == [
            "ok.test:443",
            "http://ok.test:80/a",
        ]
        assert {*net.lookups} == {"proxy.test"}
    outcome = site(flags, *curl(*urls), upstream_proxy="http://proxy.test:3128")
    assert [*reasons(outcome.result["network"], "unreachable").values()] == ["upstream_proxy"] * 2
    assert "AUTH is not set" in site(flags, "true", upstream_proxy=proxy).err


def test_an_allow_file_works_as_people_save_it(site, tmp_path):
    (tmp_path / "sites").write_text("# ours\r\n\r\n  OK.test  # main\r\nother.test", "utf-8-sig")
    both = curl("https://ok.test/", "https://other.test/")
    assert site(f"--allow-file {tmp_path}/sites", *both).out.count("HTTP") == 2
    (tmp_path / "sites").write_text("ok.test\r\n\r\n*ok.test\r\n")
    assert "line 3" in site(f"--allow-file {tmp_path}/sites", "true").err


@pytest.mark.parametrize(
    "flag, value, message",
    [
        *(("--allow", rule, "*.example.com") for rule in ["*", "*ok.test", "a.*.test", "a b", ""]),
        *(("--allow", rule, "public suffix") for rule in [".com", "*.co.uk", ".GitHub.io"]),
        ("--allow", "https://ok.test/path", "write ok.test"),
        ("--allow", "tcp://ok.test", ":5432"),
        ("--allow", "ok.test:0", "65535"),
        ("--allow", "ftp://ok.test", "https, http or tcp"),
        ("--allow", "2001:db8::1", "[2001:db8::1]"),
        ("--resolve", "ok.test", "NAME=VALUE"),
        ("--resolve", "ok.test=other.test", "not an IP address"),
        ("--allow-private", "10.0.0.0/33", "10.1.0.0/16"),
        ("--publish", "0.0.0.0:1:2", "127.0.0.1"),
        ("--publish", "70000", "65535"),
    ],
)
def test_a_malformed_rule_shows_the_right_spelling(paddock, flag, value, message):
    assert message in paddock.refusal(flag, value)


HOLD = """
import socket, signal, sys
signal.signal(signal.SIGTERM, lambda *_: None)
print("ready", flush=True), sys.stdin.readline()
peer = socket.create_connection(("ok.test", 5432))
print(peer.recv(9).decode().strip(), flush=True)
try:
    peer.recv(1)
except ConnectionResetError:
    print("cut", socket.socket().connect_ex(peer.getsockname()[:1] + (5432,)) != 0)
"""


def holding(site, flags=""):
    running = site(f"--allow tcp://ok.test:5432 {flags}", PYTHON, "-c", HOLD, wait=False).ready()
    assert not gates()
    print(file=running.process.stdin, flush=True)
    assert running.line() == "hello"
    return running


def test_the_gate_starts_on_first_use_confined_and_its_death_ends_the_run(site):
    running = holding(site)
    [gate] = gates()
    status = Path(f"/proc/{gate}/status").read_text()
    assert "Seccomp:\t2" in status and "CapPrm:\t0000000000000000" in status
    assert gate in leased_processes() and not os.listdir(f"/proc/{gate}/root")
    os.kill(gate, signal.SIGKILL)
    outcome = running.finish()
    assert outcome.code == 125 and "the gate" in outcome.err


def test_a_stop_cuts_the_network_before_the_grace(site):
    running = holding(site, "--grace 1h")
    running.process.terminate()
    outcome = running.finish(timeout=30)
    assert (outcome.code, outcome.out) == (143, "cut True\n")
    assert outcome.result["network"]["allowed"][0]["bytes_in"] == 6


def test_a_suspended_gate_does_not_delay_a_stop_and_dies_with_its_supervisor(site, paddock):
    for end in [subprocess.Popen.terminate, subprocess.Popen.kill]:
        running = holding(site, "--grace 0")
        os.kill(gates()[0], signal.SIGSTOP)
        end(running.process)
        assert running.finish(timeout=30).code in (143, -9)
        wait_until(lambda: not gates())
    paddock.command("gc")


def test_what_is_sent_just_before_the_exit_arrives(site, net):
    script = "import socket; socket.create_connection(('ok.test', 9)).sendall(bytes(3000000))"
    assert site("--allow tcp://ok.test:9", PYTHON, "-c", script).code == 0
    assert wait_until(lambda: net.seen("sunk"))[0]["size"] == 3000000


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_transfer_limit_cuts_the_network(site, scheme):
    download = curl("-o", "/dev/null", f"{scheme}://ok.test/big?mb=3")
    assert site(f"--allow {scheme}://ok.test --max-transfer 4m", *download).code == 0
    outcome = site(f"--allow {scheme}://ok.test --max-transfer 2m", *download)
    [entry] = outcome.result["network"]["allowed"]
    assert outcome.code != 0 and entry["bytes_in"] + entry["bytes_out"] == 2 << 20
    assert outcome.result["limits_hit"] == ["transfer"] and "--max-transfer" in outcome.err


def test_a_slow_reader_slows_its_sender(site):
    script = """
import socket, time
peer = socket.create_connection(("ok.test", 80))
peer.send(b"GET /big?mb=2000 HTTP/1.0\\r\\n\\r\\n"), time.sleep(1)"""
    for rule in ["http://ok.test", "tcp://ok.test:80"]:
        outcome = site(f"--allow {rule}", PYTHON, "-c", script)
        assert 0 < outcome.result["network"]["allowed"][0]["bytes_in"] < 32 << 20


@pytest.mark.container_only("it takes minutes under emulation")
def test_connections_and_names_have_limits(site, wire):
    script = """
import socket
held = []
try:
    while len(held) < 5000 and (peer := socket.create_connection(("ok.test", 5432))).recv(9):
        held.append(peer)
except ConnectionResetError:
    print(len(held), all(peer.send(b"x") and peer.recv(1) == b"x" for peer in held))"""
    outcome = site("--allow tcp://ok.test:5432", PYTHON, "-c", script)
    count, all_work = outcome.out.split()
    assert 2000 < int(count) <= 4096 and all_work == "True"
    assert outcome.result["limits_hit"] == ["connections"]
    lookups = """[[ask(question([b'n%d' % n, zone, b'test']))[0] for n in range(16385)][-2:]
        for zone in (b'ok', b'no')]"""
    found, network = wire("--allow .ok.test", lookups)
    assert found == [[0, 2], [3, 3]] and len(network["blocked"]) == 1025
    assert sum(entry["count"] for entry in network["blocked"]) == 16386


@pytest.mark.parametrize("family, address", [(2, "127.0.0.1"), (10, "::1")])
def test_a_published_port_leads_inside_and_nothing_else_opens(paddock, family, address):
    script = f"""
import socket
server = socket.create_server(("{address}", 80), family={family})
print("ready", flush=True)
client = server.accept()[0]
client.sendall(client.recv(9).upper() + str(len(socket.if_nameindex())).encode())"""
    running = paddock.start("--publish", "0:80", "--publish", "4567", PYTHON, "-c", script).ready()
    chosen, same = paddock.json("ps")[0]["published"]
    assert (chosen["port"], same) == (80, {"host_port": 4567, "port": 4567})
    assert "already in use" in paddock.refusal("--publish", "4567")
    assert f"127.0.0.1:{chosen['host_port']}" in subprocess.check_output(["ss", "-ltn"], text=True)
    with pytest.raises(ConnectionResetError), socket.create_connection(("127.0.0.1", 4567)) as peer:
        peer.recv(1)
    with socket.create_connection(("127.0.0.1", chosen["host_port"])) as peer:
        peer.send(b"ping")
        assert peer.makefile().read() == "PING1"
    assert running.finish().code == 0
