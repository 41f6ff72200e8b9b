"""Keys and budgets."""

import json
import subprocess

import pytest

from harness import NODE_MODULES, PAYLOADS, PYTHON
from playback import ANTHROPIC, KEY, OPENAI

PRICES = {"m": {"input": 2, "cached_input": 0.5, "output": 10}}


@pytest.fixture
def api(paddock, net):
    def run(*command, entry={}, network={}, env={}, **keys):
        keys = {"apis": [{**OPENAI, **entry}, ANTHROPIC], **keys}
        profile = paddock.profile(network={"ca_file": net.ca, **network}, workdir="/app", **keys)
        env = {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY, **env}
        return paddock.run(*PAYLOADS, *NODE_MODULES, *profile, *command, env=env)

    return run


@pytest.fixture
def calls(api):
    """Evaluates a Python expression inside, with tests/payloads/calls.py at hand."""

    def run(expression, **keys):
        outcome = api(
            "--raw", PYTHON, "-c", f"from calls import *; print(json.dumps({expression}))", **keys
        )
        assert outcome.out, outcome.err
        return json.loads(outcome.out), outcome

    return run


def bodies(net):
    return [json.loads(seen["body"]) for seen in net.seen("request")]


@pytest.mark.parametrize("mode", ["plain", "streamed"])
@pytest.mark.parametrize("kind", ["responses", "chat", "messages"])
def test_the_sdks_work_and_cost_equals_a_hand_calculation(api, paddock, net, kind, mode):
    outcome = api("--id", "r", "node", "sdk.js", kind, mode, budget={"usd": 1, "prices": PRICES})
    assert "hello" in outcome.out and '"choices":[]' not in outcome.out, outcome
    cost = (600 * 2 + 400 * 0.5 + 200 * 10) / 1e6
    assert outcome.result["api"] == {
        "turns": 1,
        "input_tokens": 1000,
        "output_tokens": 200,
        "usd": cost,
        "estimated": {"input_tokens": 0, "output_tokens": 0, "usd": 0},
    }
    [seen] = net.seen("request")
    assert KEY in (seen["headers"].get("x-api-key") or seen["headers"]["authorization"])
    [event] = paddock.events("r", "api_call")
    assert (event["model"], event["status"], event["estimated"]) == ("m", 200, False)


def test_the_real_key_is_nowhere_that_the_payload_can_read(api, paddock):
    script = f"""env; curl -s https://api.openai.com/v1/responses -d '{{}}' -i -H 'X-Mock: 429' \\
        -H "Authorization: Bearer $OPENAI_API_KEY"
        cat /proc/*/environ /proc/*/cmdline; grep -rh Key+ /etc /run /tmp /home; {PYTHON} -"""
    memory = """
import glob, re
for folder in glob.glob("/proc/[0-9]*"):
    try:
        with open(f"{folder}/mem", "rb") as memory:
            for start, end in re.findall(r"(\\w+)-(\\w+) rw", open(f"{folder}/maps").read()):
                memory.seek(int(start, 16))
                data = memory.read(int(end, 16) - int(start, 16))
                print(*re.findall(rb"real/[K]ey.{9}|(?<=KEY=)paddock-", data))
    except OSError:
        pass"""
    out = api("--raw", "-e", "OPENAI_API_KEY", "sh", "-c", f"{script} <<'END'{memory}\nEND").out
    assert "OPENAI_API_KEY=paddock-" in out and "b'paddock-'" in out
    assert "429" in out and "retry-after: 7" in out and out.count("Bearer [REDACTED]") == 2
    assert KEY[:10] not in out + paddock.records()


def test_the_key_is_bound_to_host_port_path_and_header(calls, net):
    network = {"allow": ["tcp://api.openai.com:8443", "http://api.openai.com", "ok.test"]}
    tries = {
        "status(authorization='Bearer sk-another')": 401,
        "status(authorization='')": 401,
        "status(x_api_key='another')": 401,
        "status(path='/v1/responses?api_key=another')": 401,
        "status(authorization='', x_other=KEY)": 401,
        "status(host='api.anthropic.com', path='/v1/messages')": 401,
        "status(host='api.openai.com:8443')": 403,
        "status(path='/v1/files')": 403,
        "status(path='/v1/responses/../files')": 403,
        "status(method='GET', connection='upgrade', upgrade='websocket')": 426,
        "status(origin='https://ok.test')": 403,
        "status(sec_fetch_site='none')": 403,
        "status(x_other=KEY, cookie='session=1')": 200,
        "status(host='ok.test')": 200,
    }
    assert calls(f"[{', '.join(tries)}]", network=network)[0] == [*tries.values()]
    to_api, elsewhere = (seen["headers"] for seen in net.seen("request"))
    assert [name for name, value in to_api.items() if KEY in value] == ["authorization"]
    assert "cookie" not in to_api and elsewhere["authorization"].startswith("Bearer paddock-")


def test_a_refused_route_is_named_if_the_payload_fails(api):
    outcome = api("curl", "-sf", "https://api.openai.com/v1/files")
    assert outcome.code == 22 and "GET /v1/files is not allowed" in outcome.err


@pytest.mark.also_in_vm
def test_the_explicit_proxy_changes_nothing(api, net):
    script = """curl -sSfx agent-proxy:3128 https://api.openai.com/v1/responses -d '{}' \\
        -H "Authorization: Bearer $OPENAI_API_KEY" """
    outcome = api("sh", "-c", script)
    assert (outcome.code, outcome.result["api"]["output_tokens"]) == (0, 200), outcome.err


def test_azure_and_other_services(calls, net):
    azure = {
        "auth_header": "api-key",
        "base_path": "/openai/v1",
        "requests": ["allow GET /openai/v1/models"],
    }
    tries = """[status(path=f'/openai/v1/{path}', method=method, authorization='', api_key=KEY)
        for method, path in [('POST', 'responses'), ('GET', 'models'), ('GET', 'files')]]"""
    found, outcome = calls(tries, entry=azure)
    assert found == [200, 200, 403] and outcome.result["api"]["turns"] == 1
    assert net.seen("request")[0]["headers"]["api-key"] == KEY
    (_, echo), outcome = calls("send('any bytes', '/echo')", entry={"kind": "header"})
    assert "Bearer [REDACTED]" in echo and outcome.result["api"]["turns"] == 0


@pytest.mark.root_only("it runs a command as another user")
def test_a_key_comes_from_a_file_a_credential_or_a_command(calls, api, net, tmp_path):
    (tmp_path / "key").write_text("from-file\r\n", "utf-8-sig")
    env = {"CREDENTIALS_DIRECTORY": str(tmp_path), "SUDO_UID": "1"}
    minting = ["sh", "-c", "echo minted-$(id -u)"]
    for key in [
        {"file": f"{tmp_path}/key"},
        {"credential": "key"},
        {"command": minting},
        {"command": minting, "user": "nobody"},
    ]:
        calls("status()", entry={"key": key}, env=env)
    keys = [seen["headers"]["authorization"][7:] for seen in net.seen("request")]
    assert keys == ["from-file", "from-file", "minted-1", "minted-65534"]
    for key in [{"env": "ABSENT"}, {"file": "/absent"}, {"command": ["false"]}, {}]:
        outcome = api("echo", "started", entry={"key": key})
        assert (outcome.code, outcome.out) == (125, "") and "api.openai.com" in outcome.err


def test_a_key_passed_with_e_works_with_a_warning(paddock):
    outcome = paddock.run("--raw", "-e", f"OPENAI_API_KEY={KEY}", "printenv", "OPENAI_API_KEY")
    assert outcome.out == f"{KEY}\n" and '"apis": [{"host": "api.openai.com"' in outcome.err
    assert KEY not in paddock.records()


@pytest.mark.parametrize(
    "grant, body",
    [
        ("hosted_tools", {"tools": [{"type": "computer"}, {"type": "web_search"}]}),
        ("hosted_tools", {"input": [{"tools": [{"type": "mcp"}]}]}),
        ("hosted_tools", {"web_search_options": {}}),
        ("remote_files", {"input": [{"content": [{"image_url": "https://evil.test/?data"}]}]}),
        ("remote_files", {"messages": [{"content": [{"source": {"url": "//evil.test"}}]}]}),
        ("background", {"background": True}),
    ],
)
def test_what_reaches_other_sites_needs_a_grant(calls, net, grant, body):
    (status, text), _ = calls(f"send({body})")
    assert status == 403 and grant in text and not net.seen("request")
    assert calls(f"status({body})", entry={"grant": [grant]})[0] == 200


def test_a_body_passes_unchanged_but_for_what_the_gate_sets(calls, net):
    tool = '{"type":"function","parameters":{"url":"x","tools":[{"type":"mcp"}]}}'
    text = f'{{"st\\u006fre" : true,"n0":9007199254740993,"i":"\\u0000\\ud800","tools":[{tool}]}}'
    assert calls(f"status({text!r})", entry={"store": False})[0] == 200
    assert bodies(net) == [{**json.loads(text), "store": False}]


def test_ambiguous_and_oversized_bodies_are_refused(calls, net):
    texts = [
        '{"store":false,"st\\u006fre":true}',
        '{"Background":true}',
        "{} {}",
        "[]",
        '{"max_output_tokens":1.5}',
    ]
    sizes = "[status({'input': 'x' * (size << 20)}) for size in (127, 128)]"
    found, _ = calls(f"[[status(text) for text in {texts}], {sizes}]", limits={"memory": "1g"})
    assert found[0] == [400] * 5 and found[1] in ([200, 413], [200, 0])
    assert len(net.seen("request")) == 1


def test_of_fifty_parallel_calls_five_turns_admit_five(calls, net):
    found, outcome = calls("in_parallel(50, x_mock='slow')", budget={"turns": 5})
    assert len(net.seen("request")) == found.count(200) == 5 and found.count(402) == 45
    assert (outcome.code, outcome.result["reason"], outcome.result["api"]["turns"]) == (
        123,
        "budget",
        5,
    )


def test_the_sdk_does_not_retry_past_a_ceiling_and_the_run_is_ended(api, paddock):
    outcome = api("--id", "r", "sh", "-c", "node sdk.js chat plain; sleep 99", budget={"turns": 0})
    assert json.loads(outcome.out)["failed"] == 402 and outcome.code == 123
    assert len(paddock.events("r", "api_call")) == 1 and "budget.turns" in outcome.err


@pytest.mark.parametrize("ceiling", [{"usd": 0.1}, {"tokens": 14000}])
def test_parallel_calls_stay_under_a_ceiling(calls, net, ceiling):
    body = "{'input': 'x' * 4000, 'max_output_tokens': 3000}"
    found, outcome = calls(
        f"in_parallel(20, {body}, x_mock='slow')", budget={**ceiling, "prices": PRICES}
    )
    spent = outcome.result["api"]
    assert spent["usd"] <= ceiling.get("usd", 1) and spent["usd"] > 0.09 and found.count(200) == 4
    assert spent["input_tokens"] + spent["output_tokens"] <= ceiling.get("tokens", 1e9)


def test_the_gate_writes_the_limit_into_the_request(calls, net):
    prices = {"m": {"input": 0, "output": 1, "max_output": 700}}
    chat = "status({%s}, '/v1/chat/completions')"
    tries = [
        "status()",
        "status({'max_output_tokens': 50})",
        chat % "'max_tokens': 9999",
        chat % "'n': 4",
    ]
    calls(f"[{', '.join(tries)}]", budget={"usd": 0.002, "prices": prices})
    names = ["max_output_tokens", "max_output_tokens", "max_tokens", "max_completion_tokens"]
    assert [body[name] for body, name in zip(bodies(net), names)] == [700, 50, 700, 350]


def test_what_cannot_be_priced_is_refused_under_a_ceiling(calls):
    unknown = [{"model": "other"}, {"service_tier": "priority"}, {"previous_response_id": "resp_1"}]
    unknown += [{"conversation": "c"}, {"input": [{"type": "item_reference", "id": "msg_1"}]}]
    tries = f"[[status(body) for body in {unknown}] + [status()] for _ in range(2)]"
    found, _ = calls(tries, budget={"usd": 5, "prices": PRICES})
    assert found == [[403] * 5 + [200], [403, 403, 200, 403, 200, 200]]
    assert calls(tries)[0] == [[200] * 6] * 2


@pytest.mark.parametrize(
    "mock, stream, status, charged",
    [
        ("400", False, 400, 0),
        ("garbage", False, 200, 500),
        ("gzip", False, 502, 500),
        ("short", True, 0, 500),
        ("reset", True, 0, 500),
    ],
)
def test_a_cut_or_unreadable_reply_is_charged_its_reservation(calls, mock, stream, status, charged):
    found, outcome = calls(
        f"status({dict(stream=stream, max_output_tokens=500)}, x_mock='{mock}')",
        budget={"tokens": 9000},
    )
    assert (found, outcome.result["api"]["output_tokens"]) == (status, charged)


def test_a_stream_passes_as_it_comes_and_an_abandoned_one_is_charged(api):
    outcome = api(
        "sh", "-c", "(node sdk.js responses streamed hang &) | head -1", budget={"tokens": 9000}
    )
    assert "response.created" in outcome.out and outcome.result["api"]["output_tokens"] > 8000


def test_a_long_pause_survives_and_a_cut_reaches_the_sdk_as_an_error(api):
    assert "response.completed" in api("node", "sdk.js", "responses", "streamed", "pause").out
    assert '"failed":true' in api("node", "sdk.js", "messages", "streamed", "short").out


def test_an_upstream_with_a_bad_certificate_gets_no_key(paddock, net):
    script = "from calls import *; print(status(), status(host='wrong.test'))"
    apis = [OPENAI, {**OPENAI, "host": "wrong.test"}]
    for network, expected in [({}, "0 0\n"), ({"ca_file": net.ca}, "200 0\n")]:
        flags = [*PAYLOADS, "-w", "/app", "--resolve", "wrong.test=203.0.113.10"]
        outcome = paddock.run(
            *flags,
            *paddock.profile(apis=apis, network=network),
            PYTHON,
            "-c",
            script,
            env={"OPENAI_API_KEY": KEY},
        )
        assert outcome.out == expected and "certificate is not trusted" in outcome.err
    assert len(net.seen("request")) == 1


def test_the_runs_certificates_are_strictly_valid_and_constrained(api, tmp_path):
    script = """openssl s_client -connect api.openai.com:443 </dev/null | openssl x509 >/tmp/leaf
        openssl verify -x509_strict -purpose sslserver /tmp/leaf && cat $NODE_EXTRA_CA_CERTS"""
    (tmp_path / "all").write_text(api("sh", "-c", script).out)
    text = subprocess.check_output(
        ["openssl", "storeutl", "-text", "-noout", tmp_path / "all"], text=True
    )
    assert text.count("Name Constraints: critical") == 2 and "DNS:api.anthropic.com" in text
