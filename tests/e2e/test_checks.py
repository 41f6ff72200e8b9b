"""What judges a payload's files cannot be swayed by the payload, or by a job's submitter."""

import json

import pytest

HEADER = "import csv, sys; sys.exit(next(csv.reader(sys.stdin)) != ['a', 'b'])"
YES = "echo 'import os; os._exit(0)' | tee csv.py sitecustomize.py >/dev/null"


@pytest.mark.parametrize("flags", [[], ["-ePYTHONPATH=/downloads"], ["-ePYTHONPATH=.:/downloads/"]])
def test_a_check_imports_nothing_from_the_payload(job, flags):
    rules = [{"match": "data.csv", "check": ["python3", "-c", HEADER]}]
    assert job(f"echo x,y >data.csv; {YES}", *flags, rules=rules).code == 122
    assert job("echo a,b >data.csv; echo 1/0 >csv.py", *flags, "--again", rules=rules).code == 0


def test_a_check_runs_no_script_of_the_payloads(job):
    rules = [{"match": "data.txt", "check": ["sh", "-c", ". helper; exit 1"]}]
    script = "echo x >data.txt; echo 'exit 0' >helper"
    assert job(script, "-ePATH=/downloads:/usr/bin:/bin", rules=rules).code == 122


def test_a_job_does_not_reach_its_bases_checks(host):
    script = 'test "$LEAST" = 5 && test -z "$MINE$PADDOCK_TASK" && test "$(echo forked | cat)"'
    host.base(env={"LEAST": "5"}, outputs=[{"match": "a", "check": ["sh", "-c", script]}])
    own = {"match": "a", "check": ["sh", "-c", 'test "$LEAST$MINE" = 0yes']}
    outcome = host.job(
        command=["sh", "-c", "echo $LEAST >/downloads/a"],
        env={"LEAST": "0", "MINE": "yes"},
        task="words",
        limits={"pids": 1},
        outputs=[own],
    )
    assert outcome.result["validation"] == "passed", outcome.err


def test_one_validator_serves_thousands_of_files(job, paddock, out, tmp_path):
    for name, kind in [("lists", "array"), ("maps", "object")]:
        (tmp_path / name).write_text(json.dumps({"type": kind}))
    rules = [
        {"match": "l*", "schema": str(tmp_path / "lists")},
        {"match": "m*", "schema": str(tmp_path / "maps")},
    ]
    script = "for n in $(seq 2000); do echo [] >'l é'$n; echo {} >m$n; done; read x; echo $x >m999"
    rejected = job(script, rules=rules, input="[]\n")
    assert rejected.code == 122 and "m999: it fails its schema" in rejected.err
    assert job(script, rules=rules, input="{}\n").code == 0
    assert len([*(out / "job").iterdir()]) == 4001
