"""The gate passes HTTP with its meaning unchanged, or records and names what it refused."""

import contextlib
import ctypes.util
import json
import socketserver
import ssl
import threading

import pytest

from harness import PAYLOADS, PYTHON, wait_until

RULED = {"host": "ok.test", "requests": ["allow GET,POST /open/*", "ask PUT /*"]}
HTTP2_CLIENT = """
const session = require("http2").connect(process.argv[1]).on("error", () => {});
session.request().on("error", () => console.log("failed")).on("end", () => session.close())
  .on("data", (data) => process.stdout.write(data));
"""
SEND_BEFORE_READING = """
import http.client
site = http.client.HTTPConnection("pinned.test", %d)
site.request("POST", "/", bytes(range(256)) * 160_000)
print(site.getresponse().read() == bytes(range(256)) * 160_000)
"""


@contextlib.contextmanager
def scripted_site(respond, tls=None):
    """Serves pinned.test, and yields its port. `respond` gets a head, and the two streams."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            head = b"".join(iter(lambda: self.rfile.readline().strip(b"\r\n") + b"\n", b"\n"))
            respond(head.decode(), self.rfile, self.wfile)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def pinned(port):
    return f"--allow=http://pinned.test:{port}", "--resolve=pinned.test=127.0.0.1"


def allowing(paddock, net, *rules, **keys):
    return paddock.profile(network={"allow": rules, "ca_file": net.ca}, **keys)


def talk(paddock, flags, address, *requests):
    """The gate's reply to each request, and the run's outcome."""
    replies = f"[talk({address}, request) for request in {requests}]"
    script = f"from wire import *; import json; print(json.dumps({replies}))"
    outcome = paddock.run(*PAYLOADS, "-w/app", *flags, "--", PYTHON, "-c", script)
    return json.loads(outcome.out), outcome


def causes(outcome, kind="blocked"):
    return [(line["why"], line["remedy"]) for line in outcome.result["network"][kind]]


def test_a_client_that_needs_http2_is_told_which_rule_prevents_it(paddock, net):
    urls = ["https://other.test", "https://ok.test", "https://a.ok.test", "http://other.test"]
    script = f"for url in {' '.join(urls)}; do node -e '{HTTP2_CLIENT}' $url; done"
    script += "; curl -s --http2 https://ok.test/open/"
    rules = [RULED, "a.ok.test", "other.test", "http://other.test"]
    outcome = paddock.sh(script, *allowing(paddock, net, *rules))
    assert outcome.out == "other.test:443 HTTP/2.0\n" + "failed\n" * 3 + "ok.test HTTP/1.1\n"
    opening = "the client needs HTTP/2, but"
    expected = [
        f"{opening} the gate speaks HTTP/1.1 for the request rules of ok.test",
        f"{opening} the gate speaks HTTP/1.1 for the request rules of ok.test, in the same domain",
        f"{opening} an http:// rule carries only HTTP/1.1; it needs --allow tcp://other.test:80",
    ]
    assert causes(outcome) == [("needs_http2", words) for words in expected]
    assert all(f"({words})" in outcome.err for words in expected)


def test_a_client_that_needs_http2_at_an_api_is_told_which_entry(paddock, net):
    api = {"host": "ok.test", "kind": "header", "auth_header": "x-key", "key": {"env": "KEY"}}
    flags = allowing(paddock, net, apis=[api])
    command = ["node", "-e", HTTP2_CLIENT, "https://ok.test"]
    outcome = paddock.run(*flags, "--", *command, env={"KEY": "a-long-real-key"})
    assert 'but the gate speaks HTTP/1.1 for the "apis" entry ok.test)' in outcome.err


def test_a_request_rules_refusal_gives_the_method_and_path(paddock, net):
    script = """at=https://ok.test
        curl -s -d x $at/open/a
        curl -s -X DELETE "$at/orders/7?token=hush"
        curl -s -X PUT $at/cart
        curl -s -d _method=delete $at/open/a
        curl -s -H X-HTTP-Method-Override:DELETE $at/open/b"""
    flags = allowing(paddock, net, RULED, approval={"command": ["false"]})
    outcome = paddock.sh(script, *flags, "--id=r")
    refused = [
        "its request rules do not allow DELETE /orders/7",
        "a request was not approved: PUT /cart",
        "its request rules do not allow POST /open/a with _method",
        "its request rules do not allow GET /open/b with X-HTTP-Method-Override",
    ]
    assert outcome.out.splitlines() == [
        "ok.test HTTP/1.1",
        *(f"paddock: ok.test:443 is blocked: {words}" for words in refused),
    ]
    assert all(f"ok.test ({words})" in outcome.err for words in refused)
    for lines in [outcome.result["network"]["blocked"], paddock.events("r", "blocked")]:
        assert [(line["method"], line["path"]) for line in lines] == [
            ("DELETE", "/orders/7"),
            ("PUT", "/cart"),
            ("POST", "/open/a"),
            ("GET", "/open/b"),
        ]
    assert [seen["url"] for seen in net.seen("request")] == ["/open/a"]


def test_explain_and_inspect_name_a_refused_request_while_the_run_goes_on(paddock, net):
    flags = [*allowing(paddock, net, RULED), "--explain", "--id=r"]
    running = paddock.start(*flags, "sh", "-c", "curl -so/dev/null https://ok.test/shut; read x")
    said = "paddock: ok.test is blocked (its request rules do not allow GET /shut)\n"
    assert said in running.process.stderr
    [line] = wait_until(lambda: paddock.json("inspect", "r")["network"]["blocked"])
    assert (line["method"], line["path"]) == ("GET", "/shut") and running.finish("\n").code == 0


def refuse_paths(paddock, net, paths):
    requests = [b"GET %s HTTP/1.1\r\nHost: ok.test\r\n\r\n" % path for path in paths]
    flags = allowing(paddock, net, {**RULED, "host": "http://ok.test"})
    flags += ("-e", "MY_TOKEN=a-declared-secret")
    _, outcome = talk(paddock, flags, ("ok.test", 80), *requests)
    return outcome.result["network"]["blocked"], outcome.err


def test_a_refused_path_is_redacted_and_bounded(paddock, net):
    paths = [b"/a-declared-secret", b"/" + b"x" * 1999, *(b"/%d" % number for number in range(30))]
    lines, err = refuse_paths(paddock, net, paths)
    assert len(lines) == 21 and sum(line["count"] for line in lines) == len(paths)
    assert "declared" not in err + lines[0]["path"]
    assert lines[1]["path"].endswith("x...") and len(lines[1]["remedy"]) < 250


def test_a_refused_path_that_is_not_ascii_stays_text(paddock, net):
    lines, err = refuse_paths(paddock, net, [b"/\xc2\x9b31m\xff", b"/" + "é".encode() * 999])
    assert "\x9b" not in err
    # Debian 12 has no such library, and its gate is built from the sources of an older llhttp.
    if ctypes.util.find_library("llhttp") and [line["why"] for line in lines] == ["malformed"]:
        pytest.skip("this llhttp refuses a path that is not percent-encoded, as version 9 does")
    assert lines[0]["path"].isascii() and "31m" in lines[0]["path"]
    assert lines[1]["path"].endswith("é...") and len(lines[1]["remedy"].encode()) < 250


def test_what_the_gate_cannot_carry_is_named(paddock, net):
    start = "/ HTTP/1.1\r\nHost: ok.test\r\n"
    chunked = f"POST {start}Transfer-Encoding: chunked\r\n\r\n0\r\n"
    upgrade = f"GET {start}Connection: Upgrade\r\nUpgrade: tcp\r\n\r\n"
    requests = {
        f"BREW {start}\r\n": "the gate does not pass the method BREW",
        upgrade: "the gate does not pass Upgrade: tcp",
        f"{chunked}Host: evil.test\r\n\r\n": "the gate does not pass the trailer Host",
        "GET / HTTP/1.1\r\n\r\n": "a malformed request: it needs one valid Host header",
        "SSH-2.0-client\r\n": "--allow tcp://ok.test:80",
    }
    replies, outcome = talk(paddock, ["--allow=http://ok.test"], ("ok.test", 80), *requests)
    assert [reply[9:12] for reply in replies[:4]] == ["400", "200", "400", "400"]
    assert [remedy for _, remedy in causes(outcome)] == [*requests.values()]
    assert [seen["method"] for seen in net.seen("request")] == ["GET"]


def test_interim_responses_trailers_and_a_request_for_the_whole_server_pass(paddock):
    hints = "HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n"
    final = "HTTP/1.1 200 Fine\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nSum: 7\r\n\r\n"
    seen = []

    def respond(head, body, out):
        seen.extend([head.split("\n")[0], body.read(len(rest))])
        out.write(f"{hints}{final}".encode())

    rest = b"1\r\na\r\n0\r\nSum: 3\r\n\r\n"
    with scripted_site(respond) as port:
        head = (
            f"OPTIONS * HTTP/1.1\r\nHost: pinned.test:{port}\r\nTransfer-Encoding: chunked\r\n\r\n"
        )
        replies, _ = talk(paddock, pinned(port), ("pinned.test", port), head.encode() + rest)
    assert replies == [hints + final] and seen == ["OPTIONS * HTTP/1.1", rest]


def test_the_site_decides_whether_an_upload_may_begin(paddock):
    def respond(head, body, out):
        if head.startswith("PUT /full "):
            return out.write(b"HTTP/1.1 507 Full\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        out.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        out.write(b"HTTP/1.1 201 Kept %d\r\nContent-Length: 0\r\n\r\n" % len(body.read(2000000)))

    with scripted_site(respond) as port:
        script = f"""head -c 2000000 /dev/zero >f; for path in full free; do
            curl -sT f --expect100-timeout 60 -w '%{{http_code}} %{{size_upload}} ' \\
                pinned.test:{port}/$path; done"""
        assert paddock.shell(script, *pinned(port)) == "507 0 201 2000000 "


def test_a_site_may_answer_while_the_request_still_comes(paddock):
    def echo(head, body, out):
        out.write(b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n")
        for _ in range(2):
            out.write(body.read(4))

    with scripted_site(echo) as port:
        script = f"""
const options = {{method: "POST", headers: {{"content-length": 8}}}};
const request = require("http").request("http://pinned.test:{port}", options, (response) =>
  response.once("data", () => request.end("pong")).pipe(process.stdout));
request.write("ping");"""
        assert paddock.output(*pinned(port), "--", "node", "-e", script) == "pingpong"


def test_a_client_may_send_all_of_a_large_request_before_it_reads_an_early_answer(paddock):
    sent = bytes(range(256)) * 160_000

    def respond(head, body, out):
        answer = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(sent), sent)
        writer = threading.Thread(target=out.write, args=[answer])
        writer.start()
        intact.append(body.read(len(sent)) == sent)
        writer.join()

    intact = []
    with scripted_site(respond) as port:
        assert paddock.python(SEND_BEFORE_READING % port, *pinned(port)) == "True\n"
    assert intact == [True]


def test_a_response_that_cannot_pass_is_named_and_never_looks_whole(paddock):
    responses = {
        "/good": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n",
        "/head": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n",
        "/body": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\nzz\r\n",
    }
    with scripted_site(lambda head, _, out: out.write(responses[head.split()[1]])) as port:
        script = f"""for path in {' '.join(responses)}; do
            curl -fso /dev/null pinned.test:{port}$path && echo whole || echo failed; done"""
        outcome = paddock.sh(script, *pinned(port))
    assert outcome.out.split() == ["whole", "failed", "failed"]
    assert [why for why, _ in causes(outcome, "unreachable")] == ["bad_response"] * 2
    assert "cannot pass its response: its Transfer-Encoding is ambiguous" in outcome.err


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_site_that_requires_a_client_certificate_is_named(paddock, net, version):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=net.ca)
    tls.load_cert_chain(net.folder / "site.pem", net.folder / "site.key")
    tls.maximum_version = version

    def fetch(verify_mode):
        tls.verify_mode = verify_mode
        with scripted_site(lambda _, __, out: out.write(b"HTTP/1.1 204 \r\n\r\n"), tls) as port:
            rule = {"host": f"pinned.test:{port}", "requests": ["allow GET /*"]}
            flags = [*allowing(paddock, net, rule), "--resolve=pinned.test=127.0.0.1"]
            return paddock.sh(f"curl -fs https://pinned.test:{port}/", *flags)

    optional, required = fetch(ssl.CERT_OPTIONAL), fetch(ssl.CERT_REQUIRED)
    assert optional.code == 0 and not causes(optional)
    assert required.code and "does not pass a client certificate" in required.err
