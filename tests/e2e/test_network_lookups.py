"""What the gate's DNS server answers, and what it asks of the host's name servers."""

import json
import re

from harness import PAYLOADS, PYTHON
from internet import SRV, TXT

DNS_HEADER_SIZE = 12
# Newer versions of c-ares add an OPT record, with a random cookie of their own.
OPTIONAL_EDNS_COOKIE = rb"(\x00\x00\x29\x04\xd0\x00{5}\x0c\x00\x0a\x00\x08.{8})?"
RESOLVE = """
const dns = require("dns").promises;
const ask = (words) => dns.resolve(...words.split(" ")).catch((error) => error.code);
Promise.all(process.argv.slice(1).map(ask)).then((all) => console.log(JSON.stringify(all)));
"""


def resolve(paddock, flags, *questions):
    """Node's answers to questions such as "ok.test TXT", and the run's outcome."""
    outcome = paddock.run(*flags, "--", "node", "-e", RESOLVE, *questions)
    assert outcome.code == 0, outcome
    return json.loads(outcome.out), outcome


def listed(outcome, kind, field):
    lines = outcome.result["network"][kind]
    return {(line["host"], line.get("record_type")): line[field] for line in lines}


def test_records_of_allowed_names_are_the_true_ones(paddock, net):
    expected = {
        "_db._tcp.ok.test SRV": [{"name": "db.ok.test", "port": 5432, "priority": 1, "weight": 2}],
        "ok.test TXT": [["a=b"]],
        "ok.test MX": [{"exchange": "mail.ok.test", "priority": 5}],
        "long.ok.test TXT": [[letter * 200] for letter in "abcdefgh"],
        "ok.test SRV": "ENODATA",
        "absent.test TXT": "ENOTFOUND",
    }
    flags = ["--allow=tcp://ok.test:5432", "--allow=long.ok.test", "--allow=absent.test"]
    found, outcome = resolve(paddock, flags, *expected)
    assert found == [*expected.values()] and not outcome.result["network"]["blocked"]
    assert listed(outcome, "allowed", "port") == {tuple(key.split()): 0 for key in expected}
    assert listed(outcome, "allowed", "bytes_in")["long.ok.test", "TXT"] > 1600


def test_other_names_are_refused_by_name_and_type_and_never_leave(paddock, net):
    refused = {
        "evil.test TXT": "not_allowed",
        "secret.ok.test TXT": "not_allowed",
        "_db._tcp.evil.test SRV": "not_allowed",
        "_a._secret._tcp.ok.test SRV": "not_allowed",
        "_db._tcp.other.test SRV": "denied",
        "ok.test ANY": "unsupported",
    }
    flags = ["--allow=ok.test", "--allow=other.test", "--deny=other.test"]
    found, outcome = resolve(paddock, flags, *refused)
    assert found == ["ENOTFOUND"] * 5 + ["ENOTIMP"] and not net.lookups
    assert listed(outcome, "blocked", "why") == {
        tuple(question.split()): why for question, why in refused.items()
    }
    assert "evil.test (TXT look-up: --allow evil.test)" in outcome.err
    assert resolve(paddock, ["--allow=evil.test"], "evil.test TXT")[0] == [[["a=b"]]]


def test_allow_public_does_not_list_the_hosts_own_network(paddock, net):
    questions = [
        "example.com TXT",
        "ok.test TXT",
        "_db._tcp.ok.test SRV",
        "9.9.9.10.in-addr.arpa PTR",
    ]
    found, _ = resolve(paddock, ["--allow-public"], *questions)
    assert found == [[["a=b"]], *["ENOTFOUND"] * 3] and net.lookups == ["example.com"]


def test_no_look_up_goes_round_an_upstream_proxy(paddock, net):
    network = {"allow": ["ok.test"], "upstream_proxy": "http://proxy.test:3128"}
    found, outcome = resolve(paddock, paddock.profile(network=network), "ok.test TXT")
    assert found == ["ESERVFAIL"] and not net.lookups
    assert "ok.test (TXT look-up: the upstream proxy cannot carry it)" in outcome.err


def test_only_the_name_and_type_leave_and_service_labels_are_few(paddock, net):
    script = f"""
from wire import *
print(ask(question([b"oK", b"TeSt"], {TXT}) + b"secret"))
print([ask(question([b"_s%d" % n, b"_tcp", b"ok", b"test"], {SRV}))[0] for n in range(257)][-2:])"""
    outcome = paddock.run(*PAYLOADS, "-w/app", "--allow=ok.test", PYTHON, "-c", script)
    assert outcome.out == "[0, 1]\n[0, 2]\n" and len(net.lookups) == 257
    question = net.queries[0][DNS_HEADER_SIZE:]
    assert re.fullmatch(b"\2ok\4test\0\0\20\0\1" + OPTIONAL_EDNS_COOKIE, question, re.DOTALL)
    assert b"secret" not in net.queries[0]
    assert listed(outcome, "blocked", "why") == {("_s256._tcp.ok.test", "SRV"): "limit"}


def test_a_learned_profile_allows_the_same_look_ups(paddock, net):
    file, question = paddock.home / "learned.json", "_db._tcp.ok.test SRV"
    assert paddock.command("learn", "-o", file, "--", "node", "-e", RESOLVE, question).code == 0
    [[record]], _ = resolve(paddock, ["-p", file], question)
    assert record["name"] == "db.ok.test"


def test_a_client_that_guards_against_private_addresses_reaches_its_site(paddock, net):
    guard = """import ipaddress, socket
address = ipaddress.ip_address(socket.gethostbyname("ok.test"))
assert address.is_global and not address.is_private and not address.is_reserved
assert socket.gethostbyaddr(str(address))[0] == "ok.test"
print(address)"""
    script = f"""checked=$({PYTHON} -c '{guard}')
        curl -sS --resolve ok.test:443:$checked https://ok.test/
        curl -sS -x agent-proxy:3128 --connect-to ::$checked: https://ok.test/
        curl -sS -x agent-proxy:3128 -H Host:ok.test http://$checked/"""
    outcome = paddock.sh(script, "--allow=ok.test", "--allow=http://ok.test", "--ca-file", net.ca)
    assert outcome.out == "ok.test HTTP/2.0\n" * 2 + "ok.test HTTP/1.1\n", outcome
    assert not outcome.result["network"]["blocked"] and {*net.lookups} == {"ok.test"}


def test_an_address_that_a_rule_names_stands_for_no_name(paddock, net):
    [[first]], _ = resolve(paddock, ["--allow=ok.test"], "ok.test A")
    [[second]], _ = resolve(paddock, ["--allow=ok.test", f"--deny={first}"], "ok.test A")
    assert first != second
