"""paddock check, and the agreement of --help, the man pages and the schema."""

import json
import re
import subprocess

import pytest

from harness import REPO, conforming

SHOP = {"host": "shop.ok.test", "requests": ["ask GET /pay", "allow GET /shop/*"]}
READY = {
    "extends": "agent",
    "network": {"allow": [SHOP]},
    "budget": {"usd": 1},
    "outputs": ["*.pdf"],
}


def grades(paddock, **keys):
    report = paddock.json("check", paddock.profile(**keys)[1])
    conforming("profile", report["profile"])
    return {entry["item"]: (entry["status"], entry["fix"]) for entry in report["checklist"]}


def test_it_needs_no_root_and_lists_what_is_still_needed(paddock):
    with open(paddock.program, "rb") as program:
        command = [f"/proc/self/fd/{program.fileno()}", "check", "agent"]
        out = subprocess.check_output(command, user=65534, pass_fds=[program.fileno()], text=True)
    assert re.search(r"limits.memory +2 GB", out) and re.search(r"kill switch +enforced", out)
    needed = re.findall(r"still needed +(.*)", out.replace(" (with `paddock run`)", ""))
    assert needed == ["--model", "--url", "--task", "--allow", "the variable OPENAI_API_KEY"]


def test_it_runs_no_command(paddock, tmp_path):
    key = {"command": ["touch", f"{tmp_path}/ran"]}
    assert len(grades(paddock, apis=[{"host": "ok.test", "kind": "openai", "key": key}])) == 12
    assert not (tmp_path / "ran").exists()
    assert paddock.command("check", paddock.profile(redact=["("])[1]).code == 125


@pytest.mark.parametrize(
    "change, item, fix",
    [
        ({"network": {"allow_public": True}}, "egress limited to the task", "network.allow"),
        ({"pass_env": ["ANTHROPIC_API_KEY"]}, "key out of reach", "apis"),
        (
            {"mounts": ["/root/.ssh:/a"]},
            "no personal files, credentials or Docker socket",
            "mounts",
        ),
        ({"budget": {}}, "turn, time and cost limits", "budget.usd"),
        ({"outputs": []}, "verified result", "outputs[].required"),
        (
            {"extends": "browser", "network": {"allow": ["ok.test"]}},
            "human confirmation",
            "network.allow[].requests",
        ),
    ],
)
def test_strict_fails_on_a_missing_item(paddock, change, item, fix):
    assert paddock.command("check", "--strict", paddock.profile(**READY)[1]).code == 0
    assert grades(paddock, **{**READY, **change})[item] == ("missing", fix)
    assert paddock.command("check", "--strict", paddock.home / "profile.json").code == 1


@pytest.mark.parametrize(
    "url, code, words",
    [
        ("https://WWW.ok.test/a?b", 0, "allowed by the rule .ok.test"),
        ("https://shop.ok.test/pay", 0, "waits for a person"),
        ("https://shop.ok.test/other", 1, "request rules deny"),
        ("https://api.openai.com/v1", 0, "it is an API"),
        ("https://bad.ok.test", 1, "blocked by the rule bad.ok.test"),
        ("http://ok.test:8080/", 1, "needs --allow http://ok.test:8080"),
        ("https://10.0.0.1/", 1, "--allow-private"),
    ],
)
def test_it_says_which_rule_decides_a_url(paddock, url, code, words):
    network = {"allow": [".ok.test", SHOP, "10.0.0.1"], "deny": ["bad.ok.test"]}
    outcome = paddock.command(
        "check", paddock.profile(extends="agent", network=network)[1], "--url", url
    )
    assert outcome.code == code and words in outcome.out


def test_help_and_the_man_page_have_the_same_commands_and_options(paddock):
    manual = (REPO / "man/paddock.8").read_text()
    commands = re.findall(r"^  (\w+)  ", paddock.command("--help").out, re.M)
    helps = "".join(paddock.command(name, "--help").out for name in commands)
    in_manual = {*re.findall(r"(?:Fl|[,|]) -([a-z-]+)", manual)} - {"version", "name"}
    assert {*re.findall(r" --([a-z][a-z-]+)", helps)} == in_manual
    assert all(re.search(rf"^\.It Cm (\w+ , )?{name}\b", manual, re.M) for name in commands)


def names_in(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", [])
    for inner in schema.values() if isinstance(schema, dict) else schema:
        if isinstance(inner, (dict, list)):
            yield from names_in(inner)


def test_the_code_the_schema_and_the_man_page_have_the_same_keys():
    table = (REPO / "supervisor/profile/keys.def").read_text()
    in_code = {*re.findall(r"^(?:KEY|ONE|LIST|MAP)\(\w+, (\w+),", table, re.M)}
    in_schema = {*names_in(json.loads((REPO / "profiles/schema/profile.json").read_text()))}
    assert in_code == in_schema
    assert not in_schema - {*re.findall(r"\w+", (REPO / "man/paddock-profile.5").read_text())}


def test_the_plan_is_what_a_run_gets(paddock):
    (paddock.home / "app").mkdir()
    flags = paddock.profile(mounts=[{"from": "app", "to": "/app"}], env={"MODE": "test"})
    plan = paddock.json("check", "--plan", flags[1])["plan"]
    steps = {step["path"]: step for step in plan["root"]}
    assert steps["/app"]["source"] == str(paddock.home / "app")
    assert {"/downloads", "/tmp"} <= {path for path in steps if steps[path]["writable"]}
    inside = dict(line.split("=", 1) for line in paddock.output(*flags, "--id=ID", "env").split())
    assert inside == plan["environment"]
    paddock.shell(
        'for path in %s; do test -e "$path" -o -L "$path"; done' % " ".join(steps), *flags
    )
    assert re.search(r"^/app +mount ", paddock.command("check", "--plan", flags[1]).out, re.M)


def test_making_the_plan_needs_no_root_and_changes_nothing(paddock):
    trace = paddock.home / "trace"
    with open(paddock.program, "rb") as program:
        command = [f"/proc/self/fd/{program.fileno()}", "check", "--plan", "browser"]
        strace = ["strace", "-f", "-o", trace, "-u", "nobody"]
        out = subprocess.check_output([*strace, *command], pass_fds=[program.fileno()], text=True)
    assert re.search(r"^/downloads +tmpfs +writable", out, re.M)
    calls = trace.read_text()
    assert "openat(" in calls
    assert not re.findall(
        r"O_CREAT|O_WRONLY|O_RDWR| (?:clone|v?fork|mkdir|socket|mount)\w*\(", calls
    )


@pytest.mark.parametrize(
    "rule, lets_out",
    [
        ("*.pdf", False),
        ({"match": "*", "type": "text/csv"}, False),
        ("*.GIF", True),
        ("shots/*.webp", True),
        ({"match": "*", "type": ["text/csv", "image/*"]}, True),
    ],
)
def test_the_checklist_knows_whether_images_can_leave(paddock, rule, lets_out):
    status, _ = grades(paddock, outputs=[rule])["filtered logs, no kept screenshots"]
    assert (status != "enforced") == lets_out


def test_an_agent_without_its_api_still_needs_one(paddock):
    api = {"host": "ok.test", "kind": "anthropic", "key": {"env": "KEY"}}
    report = paddock.json("check", paddock.profile(agent={"model": "m"}, apis=[api])[1])
    assert 'an entry of kind "openai" in "apis"' in report["still_needed"]
