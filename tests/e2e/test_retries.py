"""What a run does when its id has been used: a job is what it does, not how far it may go."""

import shutil

import pytest

from harness import wait_until
from test_approvals import orders

SHOP = {"host": "http://shop.ok.test", "requests": ["ask POST /checkout"]}


def test_a_retry_runs_until_it_succeeds_and_then_never_again(job, paddock, out):
    script = "echo ran; read x && echo $x >a"
    attempts = [job(script, "--keep", "a", input=text) for text in ["", "one\n", "two\n"]]
    assert [(a.result["reason"], a.result["attempt"], a.code, a.out) for a in attempts] == [
        ("exited", 1, 1, "ran\n"),
        ("exited", 2, 0, "ran\n"),
        ("already_done", 2, 0, ""),
    ]
    assert paddock.stored("job") == attempts[1].result
    assert (paddock.state / "runs/job/attempts/1/events.jsonl").exists()
    shutil.rmtree(paddock.state)
    assert job(script, "--keep", "a").result["out_dir"] == str(out / "job")
    again = job(script, "--keep", "a", "--again", input="three\n")
    assert again.result["out_dir"] == str(out / "job+2")
    assert [(out / name / "a").read_text() for name in ["job", "job+2"]] == ["one\n", "three\n"]


@pytest.fixture
def attempt(paddock, tmp_path):
    """Runs one id with more flags. The payload exits with the status that it is given."""
    for folder in ["one", "two", "other", "venv/bin"]:
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "file").write_text("another" if folder == "other" else "same")

    def run(*flags, status=0, **env):
        usual = ["--id=job", "--mount=one:/in", "-ePASSED", "-eKEYWORD=shoes", "-eAPI_TOKEN=first"]
        command = ["sh", "-c", "read status; exit $status"]
        env = {"PASSED": "acme", "S": "a secret", **env}
        return paddock.run(*usual, *flags, *command, input=f"{status}\n", env=env, cwd=tmp_path)

    return run


OTHER_JOBS = {
    "env": ["-eKEYWORD=hats"],
    "command": ["env"],
    "workdir": ["-w/tmp"],
    "runtimes": ["--runtime=venv"],
    "root": ["--root=venv"],
    "mounts": ["--mount=other:/in"],
}
SAME_JOB = [
    *(["--memory=1g"], ["--timeout=99"], ["--debug=debug"]),
    *(["--allow=ok.test"], ["--allow-public"]),
    *(["--label=a=b"], ["--secret=S"], ["--redact=all"], ["--seccomp=browser"]),
    *(["-eAPI_TOKEN=renewed"], ["--mount=two:/in"], ["--mount=./one/:/in"]),
]  # fmt: skip


@pytest.mark.parametrize("status", [0, 1])
def test_another_job_is_refused_and_the_difference_is_named(attempt, status):
    assert attempt(status=status).code == status
    for key, flags in OTHER_JOBS.items():
        outcome = attempt(*flags)
        assert outcome.code == 125 and f"differs in {key};" in outcome.err, outcome.err
    assert "differs in env" in attempt(PASSED="globex").err
    assert attempt("--again", "-eKEYWORD=hats").result["attempt"] == 2


def test_how_far_a_job_may_go_can_change(attempt):
    for number, flags in enumerate([[], *SAME_JOB], 1):
        result = attempt(*flags, status=1).result
        assert (result["reason"], result["attempt"]) == ("exited", number), flags
    assert attempt().code == 0
    for flags in SAME_JOB:
        outcome = attempt(*flags)
        assert outcome.result["reason"] == "already_done", flags
    assert "not compared: API_TOKEN" in outcome.err


def test_a_run_that_could_not_start_does_not_take_the_id(attempt):
    assert attempt("-w/absent").code == 125 and attempt("no-such-program").code == 127
    assert attempt().code == 0


def test_an_output_rule_can_be_mended_until_the_job_is_done(paddock, tmp_path):
    def run(pattern):
        return paddock.sh("echo x >/downloads/a", "--id=job", "--out", tmp_path, "--keep", pattern)

    assert [run(pattern).code for pattern in ["b", "a", "*"]] == [122, 0, 125]


def test_files_that_were_discarded_can_still_be_published(paddock, tmp_path):
    def reason(*flags):
        return paddock.sh("echo x >/downloads/a", "--id=job", "--keep=a", *flags).result["reason"]

    assert [reason(), reason()] == ["exited", "already_done"]
    assert [reason("--out", tmp_path), reason("--out", tmp_path)] == ["exited", "already_done"]
    assert (tmp_path / "job/a").read_text() == "x\n"


@pytest.mark.parametrize("forgetting", [None, "gc", "quota"])
def test_a_purchase_is_repeated_only_by_choice(paddock, net, forgetting):
    def buy(*flags):
        profile = paddock.profile(network={"allow": [SHOP]}, approval={"command": ["true"]})
        return paddock.sh("curl -sd x shop.ok.test/checkout; exit 1", *profile, "--id=o", *flags)

    assert buy().code == 1
    if forgetting == "gc":
        wait_until(lambda: "removed 1" in paddock.command("gc", "--older-than=0.01").out)
    for _ in range(4 if forgetting == "quota" else 0):
        paddock.output("seq", "90000", env={"PADDOCK_STATE_LIMIT": "1m"})
    assert (paddock.state / "runs/o").exists() == (not forgetting)
    for flags in [[], ["--again"], ["--again", "-eA=b"]]:
        refused = buy(*flags)
        assert refused.code == 125 and "--repeat-approved" in refused.err
    assert len(orders(net)) == 1
    assert buy("--repeat-approved").code == 1 and len(orders(net)) == 2


def test_a_moved_mount_is_compared_to_its_last_byte(paddock, tmp_path):
    for name, middle in [("first", "a"), ("copy", "a"), ("other", "b")]:
        (tmp_path / name).write_text("x" * 500000 + middle + "x" * 500000)

    def load(name):
        return paddock.run("--id=load", f"--mount={tmp_path / name}:/in", "true").result

    assert [load(name)["reason"] for name in ["first", "copy"]] == ["exited", "already_done"]
    assert "differs in mounts" in load("other")["detail"]


def test_already_done_says_what_is_gone_and_what_it_did_not_compare(job, paddock, out):
    assert job("echo x >a", "--keep=a").code == 0
    assert f"its files are in {out}" in job("echo x >a", "--keep=a").err
    shutil.rmtree(out / "job")
    assert f"its files are gone from {out}" in job("echo x >a", "--keep=a").err
    with open(__file__) as text:
        assert "not compared" not in paddock.run("--id=r", "true", stdin=text).err
        text.seek(0)
        assert "not compared: standard input" in paddock.run("--id=r", "true", stdin=text).err
