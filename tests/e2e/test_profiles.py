"""Profiles and options, right and wrong."""

import json

import pytest

PROFILE = '{\n  "version": 1,\n  "env": {"WORD": "é"},\n  "command": ["printenv", "WORD"]\n}\n'


def test_a_chain_merges_and_flags_override_it(paddock, tmp_path):
    (tmp_path / "base/data").mkdir(parents=True)
    (tmp_path / "base/base.json").write_text(
        json.dumps(
            {
                "mounts": [{"from": "./data", "to": "/one"}],
                "env": {"A": "base", "B": "base"},
                "pass_env": ["C", "D"],
                "limits": {"downloads": "1 MB", "shm": "2MiB"},
                "command": ["false"],
            }
        )
    )
    script = "echo $A $B $C $D; ls -d /one /two; df -k --output=size /downloads /dev/shm /tmp"
    flags = paddock.profile(
        **{"extends": f"{tmp_path}/base/base.json", "comment": "x", "$schema": "y"},
        **{"env": {"B": "own"}, "limits": {"shm": "3M"}, "command": ["sh", "-c", script]},
    )
    more = ["-eC=flag", f"--mount={tmp_path}:/two", "--memory=64m"]
    assert paddock.output(*flags, *more, env={"C": "host", "D": "host"}).split() == [
        *["base", "own", "flag", "host", "/one", "/two"],
        *["1K-blocks", "1024", "3072", "32768"],
    ]


def test_each_built_in_profile_starts_where_it_should(paddock):
    assert paddock.output("pwd") == "/home/agent\n"
    assert paddock.output("-p", "Browser", "pwd") == "/downloads\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_profile_works_as_people_save_it(paddock, encoding):
    data = PROFILE.replace("\n", "\r\n").encode(encoding)
    assert paddock.output("-p", "-", input=data, text=False) == "é\n".encode()


@pytest.mark.parametrize(
    "text, message",
    [
        (
            '{"limits": {"memroy": "1g"}}',
            'limits.memroy: unknown key; the nearest valid one is "memory"',
        ),
        ('{"Limits": {}}', '"limits"'),
        ('{"memory": "1g"}', 'inside "limits"'),
        ('{"env": {"A": "1", "A": "2"}}', "env.A: duplicate"),
        ('{"env": {"A": 1}}', "env.A: expected a string"),
        ('{"limits": {"pids": "9"}}', "limits.pids: expected a number"),
        ('{"limits": {"pids": 1.5}}', "whole number"),
        ('{"limits": {"downloads": 0}}', "limits.downloads"),
        ('{"mounts": [{"to": "/a"}]}', 'mounts[0]: the key "from" is missing'),
        ('{"command": "ls -l"}', "command: expected a list"),
        ('{"version": 2}', "version 1"),
        ('{"extends": "broser"}', "browser"),
        ('{"extends": "wrong.json"}', "cycle"),
        ('{\n "env": {},\n}', "line 2, column 11"),
        ("{} {}", "line 1, column 4"),
        ('{"workdir": "/a\\u0000b"}', "u0000"),
        ("[]", "expected an object"),
        ("", "empty"),
    ],
)
def test_a_wrong_profile_is_refused_with_its_place(paddock, tmp_path, text, message):
    (tmp_path / "wrong.json").write_text(text)
    error = paddock.refusal("-p", tmp_path / "wrong.json")
    assert "wrong.json" in error and message in error
    assert not paddock.state.exists()


def test_size_nesting_and_chain_length_have_limits(paddock, tmp_path):
    def accepts(text):
        return paddock.run("-p", "-", "true", input=text).code == 0

    assert accepts("{}".ljust(1 << 20)) and not accepts("{}".ljust((1 << 20) + 1))
    assert "too large" in paddock.refusal("-p", "/dev/zero")
    nested = ['{"comment": %s%s}' % ("[" * depth, "]" * depth) for depth in (31, 32)]
    assert accepts(nested[0]) and not accepts(nested[1])
    for link in range(9):
        (tmp_path / f"{link}").write_text(json.dumps({"extends": f"{link - 1}"} if link else {}))
    assert paddock.run("-p", tmp_path / "7", "true").code == 0
    assert "chain" in paddock.refusal("-p", tmp_path / "8")


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--memroy", "1g"], "--memory"),
        (["--mem", "1g"], "unknown option"),
        (["-Z"], "-Z"),
        (["--memory", "lots"], "--memory"),
        (["--memory", "512"], "bare number is bytes"),
        (["--memory", "99999999999999999999g"], "--memory"),
        (["--cpus", "0"], "--cpus"),
        (["--cpus", "nan"], "--cpus"),
        (["--pids-limit", "-1"], "--pids-limit"),
        (["--timeout", "0"], "--timeout"),
        (["--tty=yes"], "takes no value"),
        (["-e", "=x"], "variable"),
        (["--id", "../x"], "valid id"),
        (["--id", ""], "valid id"),
        (["-p", "\x1b[31m"], "\\x1b[31m"),
    ],
)
def test_a_wrong_option_is_refused(paddock, flags, message):
    assert message in paddock.refusal(*flags)


def test_the_result_is_written_even_when_it_is_named_after_the_fault(paddock, tmp_path):
    assert paddock.command("run", "--wrong", "x", "--result", tmp_path / "r", "true").code == 125
    assert json.loads((tmp_path / "r").read_text())["reason"] == "error"


def test_options_after_the_command_are_the_commands(paddock):
    assert paddock.output("echo", "--help", "-t") == "--help -t\n"


def test_help_version_and_usage_errors(paddock):
    assert paddock.command("--version").out.startswith("paddock 0.")
    assert "gc" in paddock.command("--help").out
    assert "--pids-limit" in paddock.command("run", "--help").out
    for wrong in [[], ["rnu"], ["run"], ["run", "--memory"], ["stop"], ["gc", "x"]]:
        outcome = paddock.command(*wrong)
        assert (outcome.code, outcome.out) == (125, "") and outcome.err
