"""The Python package and the MCP server with other people's SDKs and clients, in their newest
versions. `make test-sdks` installs those in build/sdks, and Python 3.10 in build/oldest."""

import base64
import json
import os
import re
import shutil
import struct
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import BUILD, REPO
from test_mcp import CLEAN, SHOP, has_bought

PREFIX, OLDEST, SDK = BUILD / "sdks", BUILD / "oldest", REPO / "sdk/python"
TOOLS = PREFIX / "node_modules/.bin"
CALLS = [
    {"name": name, "input": given}
    for name, given in [
        ("browser_navigate", {"url": "https://ok.test/market?kind=messy"}),
        ("browser_click", {"target": "text=Download prices"}),
        ("browser_take_screenshot", {"type": "png"}),
        ("run_code", {"code": CLEAN}),
        ("save_file", {"path": "symbols.json"}),
    ]
]
BUYING = [
    {"name": "browser_navigate", "input": {"url": "https://example.com/shop"}},
    {"name": "browser_click", "input": {"target": "text=Buy now"}},
]
# Where the shop's controls are on the screen, beneath the browser's own.
BUY, INVOICE = [160, 302], [160, 402]


@pytest.fixture
def run(paddock, net, tmp_path):
    """Runs a program with a `paddock` that trusts the mocks' certificate."""
    wrapper = tmp_path / "bin/paddock"
    wrapper.parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\nc=$1; shift; exec {paddock.program} $c --ca-file {net.ca} "$@"\n'
    )
    wrapper.chmod(0o755)
    path = f"{wrapper.parent}:{PREFIX}/bin:/usr/bin:/bin"

    def output(*command, **more):
        env = {**paddock.env, "PATH": path, "HOME": str(tmp_path), **more}
        if paddock.laptop:
            paddock.laptop.adopt(net.ca, also=paddock.home)
            env["PATH"] += f":{paddock.laptop.env['PATH']}"
            command = [*paddock.laptop.as_user(tmp_path), *command]
        options = {"cwd": tmp_path, "env": env, "stdin": subprocess.DEVNULL, "timeout": 200}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    return output


def example(page, naming):
    blocks = re.findall(r"```python\n(.*?)```", (REPO / page).read_text(), re.S)
    return next(block for block in blocks if naming in block)


def with_package(run, script, **env):
    return run("python", "-B", "-c", script, PYTHONPATH=str(SDK / "src"), **env)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_package_runs_the_readmes_example(run, tmp_path, source):
    builder = {"PYTHONPATH": str(OLDEST / "lib/python3.10/site-packages")}
    offline = ["--quiet", "--no-index", "--no-build-isolation"]
    run(OLDEST / "bin/python", "-m", "venv", "venv")
    wanted = f"git+file://{REPO}#subdirectory=sdk/python"
    if source == "wheel":
        shutil.copytree(SDK, tmp_path / "source")
        run("venv/bin/pip", "wheel", *offline, "./source", **builder)
        [wanted] = tmp_path.glob("paddock-*-py3-none-any.whl")
    run("venv/bin/pip", "install", *offline, wanted, **builder)
    assert run("venv/bin/python", "-c", example("README.md", "paddock.open")).startswith("42")
    (tmp_path / "typed.py").write_text(
        "import paddock\nreveal_type(paddock.open().exec('ls').stdout)"
    )
    assert "bytes" in run("mypy", "--strict", "--python-executable=venv/bin/python", "typed.py")


def test_the_package_passes_the_newest_mypy_with_the_sdks_installed(run):
    assert "no issues" in run("mypy", "--strict", SDK / "src/paddock")


def test_playwright_and_matplotlib_work_as_the_manual_says(run, tmp_path):
    with_package(run, example("docs/python.md", "connect_over_cdp"))
    assert (tmp_path / "invoice.pdf").read_bytes().startswith(b"%PDF")
    script = f"""import paddock
with paddock.open(runtime="{PREFIX}") as box:
    code = "import matplotlib.pyplot as p; p.plot([1]); p.show(); p.close(); p.bar([1], [2])"
    for done in [box.python(code), box.python("p.plot([2]); 1 / 0"), box.python("1")]:
        print([image[1:4] for image in done.images])"""
    assert with_package(run, script) == "[b'PNG', b'PNG']\n[b'PNG']\n[]\n"


def size_of(png):
    return struct.unpack(">II", base64.b64decode(png)[16:24])


def check_the_shop_task(net, tmp_path):
    assert has_bought(net) and next(tmp_path.glob("out/*/invoice.pdf")).read_bytes()[:4] == b"%PDF"
    return json.loads((net.folder / "call.json").read_text())


@pytest.mark.parametrize("awaits", [False, True])
def test_the_openai_agents_sdk_does_a_shop_task(run, net, tmp_path, awaits):
    def at(point):
        return dict(zip("xy", point))

    actions = [
        {"type": "keypress", "keys": ["CTRL", "L"]},
        {"type": "type", "text": "https://example.com/shop"},
        {"type": "keypress", "keys": ["ENTER"]},
        {"type": "wait"},
        {"type": "move", **at(BUY)},
        {"type": "scroll", **at(BUY), "scroll_x": 0, "scroll_y": -300},
        {"type": "drag", "path": [at([900, 600]), at([950, 650])]},
        {"type": "double_click", **at([900, 700])},
        {"type": "click", "button": "left", **at(BUY)},
        {"type": "wait"},
        {"type": "click", "button": "left", **at(INVOICE)},
        {"type": "wait"},
    ]
    steps = [{"action": action, "pending_safety_checks": []} for action in actions]
    (net.folder / "steps.json").write_text(json.dumps([*steps, "Bought."]))
    script = example("docs/python.md", "Runner")
    if awaits:
        script = script.replace(
            "with paddock.open", "async def main():\n  async with paddock.aio.open"
        )
        script = script.replace("import Computer", "import AsyncComputer as Computer")
        script = script.replace("Runner.run_sync", "await Runner.run")
        script += "import asyncio; asyncio.run(main())"
    model = {"OPENAI_BASE_URL": "http://ok.test/script", "OPENAI_API_KEY": "a-mock-key"}
    assert with_package(run, script, **model, OPENAI_AGENTS_DISABLE_TRACING="1") == "Bought.\n"
    shot = check_the_shop_task(net, tmp_path)["input"][-1]["output"]["image_url"]
    assert size_of(shot.partition(",")[2]) == (1290, 810)


def test_the_anthropic_sdk_does_a_shop_task(run, net, tmp_path):
    def use(name, **given):
        return {"name": name, "toolset_name": "computer", "input": given}

    def visit(url):
        return [use("key", text="ctrl+l"), use("type", text=f"{url}\n"), use("wait", duration=1)]

    steps = [
        [*visit("https://example.com/shop"), use("left_click", coordinate=BUY)],
        [use("wait", duration=1), use("left_click", coordinate=INVOICE), use("wait", duration=1)],
        [*visit("https://ok.test/stage"), use("triple_click", coordinate=[50, 107])],
        [use("type", text="é pass"), use("key", text="ctrl++"), use("key", text="Tab", repeat=2)],
        [use("scroll", coordinate=[600, 500], scroll_direction="down", scroll_amount=3)],
        [use("cursor_position"), use("screenshot"), use("zoom", region=[10, 20, 110, 70])],
        [use("key", text="NoSuchKey"), use("screenshot")],
    ]
    (net.folder / "steps.json").write_text(json.dumps(steps))
    model = {"ANTHROPIC_BASE_URL": "http://ok.test/script", "ANTHROPIC_API_KEY": "a-mock-key"}
    script = example("docs/python.md", "ComputerDriver").replace("allow=[", "allow=['ok.test', ")
    with_package(run, script, **model)
    call = check_the_shop_task(net, tmp_path)
    *worked, (place, shot, zoomed), failed = [turn["content"] for turn in call["messages"][2::2]]
    assert not any(result.get("is_error") for turn in worked for result in turn), worked
    assert place["content"][0]["text"] == "x:600 y:500" and place["toolset_name"] == "computer"
    sizes = [size_of(result["content"][0]["source"]["data"]) for result in [shot, zoomed]]
    assert sizes == [(1290, 810), (100, 50)] and all(result["is_error"] for result in failed)
    did = [request["body"] for request in net.seen("request") if request["url"] == "/did"]
    assert {"change é pass", "ctrl +", "scroll"} <= {*did}


@pytest.fixture
def server(paddock, net, out):
    network = {"allow": ["ok.test", SHOP], "ca_file": net.ca}
    profile = paddock.profile(extends="browser", network=network)
    return [*map(str, [paddock.program, "mcp", *profile, "--keep=*.json", "--out", out])]


def check_the_file_is_saved(out):
    assert next(out.glob("*/symbols.json")).read_text() == '["abc", "XYZ"]'


@pytest.mark.also_rootless
@pytest.mark.parametrize("version, revision", [(1, "2025-11-25"), (2, "2026-07-28")])
def test_the_official_python_client_works(run, net, server, out, version, revision):
    path = os.environ.get("MCP_2_PATH", "") if version == 2 else ""
    if version == 2 and not path:
        pytest.skip("name the folders that have version 2 of the package mcp in MCP_2_PATH")
    client = ["python", REPO / "tests/clients/mcp_client.py", json.dumps(CALLS + BUYING)]
    seen = json.loads(run(*client, *server, PYTHONPATH=path))
    assert seen["revision"] == revision and {call["name"] for call in CALLS} <= {*seen["names"]}
    assert not any(result["isError"] for result in seen["results"]), seen["results"]
    assert len(seen["asked"]) == 1 and has_bought(net)
    check_the_file_is_saved(out)


@pytest.mark.also_rootless
def test_claude_code_works_with_the_printed_entry(run, net, server, out):
    steps = [[{**call, "name": f"mcp__paddock__{call['name']}"}] for call in CALLS + BUYING]
    (net.folder / "steps.json").write_text(json.dumps(steps))
    env = {
        "PATH": f"{TOOLS}:{PREFIX}/bin:/usr/bin:/bin",
        "ANTHROPIC_BASE_URL": "http://ok.test/script",
        "ANTHROPIC_API_KEY": "a-mock-key",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    run("sh", "-c", run(*server, "--print-config").splitlines()[1], **env)
    assert "hello" in run("claude", "-p", "Fetch the prices", "--allowedTools=mcp__paddock", **env)
    check_the_file_is_saved(out)
    turns = json.loads((net.folder / "call.json").read_text())["messages"]
    assert "image/png" in json.dumps(turns) and '"is_error": true' not in json.dumps(turns)
    # Without a terminal it has nobody to ask.
    assert re.search("waits for a person|user refused", json.dumps(turns[-2:]))
    assert not has_bought(net)


def test_codex_reads_the_printed_entry(run, server, tmp_path):
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex/config.toml").write_text(run(*server, "--print-config").split("\n\n")[1])
    shown = json.loads(run(TOOLS / "codex", "mcp", "get", "paddock", "--json"))
    assert shown["transport"]["args"][:2] == ["mcp", "--profile"]


@pytest.mark.parametrize("scenario", ["server-initialize", "ping", "tools-list"])
def test_the_conformance_suite_passes_where_it_applies(run, paddock, scenario):
    """It speaks only HTTP. Its other scenarios need its own tools, resources, prompts or HTTP."""
    process = paddock.spawn("mcp", text=False)

    class Bridge(BaseHTTPRequestHandler):
        def do_POST(self):
            message = self.rfile.read(int(self.headers["content-length"]))
            process.stdin.write(message + b"\n")
            process.stdin.flush()
            reply = process.stdout.readline() if "id" in json.loads(message) else b""
            self.send_response(200 if reply else 202)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(reply)

    with HTTPServer(("127.0.0.1", 0), Bridge) as bridge:
        threading.Thread(target=bridge.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{bridge.server_port}/"
        assert "0 failed" in run(
            TOOLS / "conformance", "server", "--url", url, "--scenario", scenario
        )
        bridge.shutdown()
    process.communicate()
