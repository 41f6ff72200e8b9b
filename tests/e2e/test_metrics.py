"""paddock metrics."""

import subprocess

from harness import BUILD
from test_apis import KEY, OPENAI


def metrics(paddock):
    text = paddock.command("metrics").out
    subprocess.run(
        [BUILD / "tools/usr/bin/promtool", "check", "metrics"], input=text, text=True, check=True
    )
    pairs = (line.split(" ") for line in text.splitlines() if line[0] != "#")
    return {name.removeprefix("paddock_"): float(value) for name, value in pairs}


def test_the_totals_are_right_and_outlast_their_records(paddock, net):
    assert {*metrics(paddock).values()} == {0}
    for command in ["false", "false", "true"]:
        paddock.run("--id=a", command)
    for _ in range(2):
        paddock.run("--id=b", "true")
    paddock.run("--timeout=1.1s", "--allow=ok.test", "sh", "-c", "curl -s evil.test; sleep 9")
    budget = {"prices": {"m": {"input": 1, "output": 4}}}
    profile = paddock.profile(apis=[OPENAI], budget=budget, network={"ca_file": net.ca})
    call = """curl -s https://api.openai.com/v1/responses --json '{"model":"m"}' \
              -H "Authorization: Bearer $OPENAI_API_KEY" """
    usd = paddock.sh(call, *profile, env={"OPENAI_API_KEY": KEY}).result["api"]["usd"]
    running = paddock.start("--id=c", "sh", "-c", "echo ready; cat").ready()
    paddock.run("--id=c", "true")
    before = metrics(paddock)
    expected = {
        "runs_active": 1,
        'runs_total{reason="exited"}': 4,
        'runs_total{reason="timeout"}': 1,
        'blocked_total{why="not_allowed"}': 1,
        'limits_hit_total{limit="time"}': 1,
        **{
            f'retries_refused_total{{why="{why}"}}': 1
            for why in ["already_done", "running", "conflict"]
        },
        "run_duration_seconds_count": 5,
        "api_cost_usd_total": usd,
    }
    assert {name: before[name] for name in expected} == expected and usd > 0
    assert before['run_duration_seconds_bucket{le="1"}'] < 5
    assert "removed 4" in paddock.command("gc", "--older-than=0s").out
    assert metrics(paddock) == before
    running.finish()
