"""Builds of Paddock that each lack a control, in build/removed/NAME. Run this to make them.

A removal is a list of edits: a file, a text that occurs in it, and what takes its place. None may
touch the private mounts or pivot_root, since the machine itself depends on those.
"""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

REPO = Path(__file__).resolve().parent.parent.parent
SANDBOX, PAYLOAD, INIT = (
    "sandbox/container/start.c",
    "sandbox/container/payload.c",
    "helpers/init/main.c",
)
FIXED, CREDENTIALS = "sandbox/seccomp/fixed.c", "base/credentials.c"
LAUNCH, PROMPT = "supervisor/run/launch.c", "supervisor/approvals/prompt.c"
SURVEY = "helpers/collector/survey.c"
HELPERS = {
    INIT: "paddock-init",
    "helpers/common/confine.c": "paddock-gate",
    "netns/gate/": "paddock-gate",
    "supervisor/collector/": "paddock-collector",
}

HOST_ROOT = (SANDBOX, "ROOT_AGENT_ID, spec->root->owner,", "ROOT_AGENT_ID, 0,")
PASS_WITH_HIGH_BITS = """BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 28), IF_EQUAL(0, 1, 0),
    RETURN(FILTER_UNDECIDED)"""
SHOW = """char *getenv(const char *);
    root_add(root, ROOT_BIND, "/run/paddock/slots", "/run/paddock/slots");
    root_add(root, ROOT_BIND, "/state", getenv("PADDOCK_STATE_DIR"));"""


def without_namespace(flag):
    return SANDBOX, "init_door, SANDBOX_NAMESPACES,", f"init_door, SANDBOX_NAMESPACES & ~{flag},"


REMOVALS = {
    "refusal": [(SANDBOX, "return process_reset(err);", "process_reset(err); return 0;")],
    "closing": [("base/fd.c", "close_range(0, ~0U, CLOSE_RANGE_CLOEXEC) < 0", "0")],
    "environment": [(LAUNCH, "= plan->environment.items", "= __environ")],
    "leased-uid": [HOST_ROOT],
    "undumpable": [(INIT, "PR_SET_DUMPABLE, 0,", "PR_SET_DUMPABLE, 1,")],
    "init-environment": [(SANDBOX, "(char *[]){NULL}", "environ")],
    "mount-by-fd": [("supervisor/plan/source.c", 'source->fd, "", 0', "AT_FDCWD, source->path, 0")],
    "overlay": [("sandbox/container/enter.c", "step->kind == ROOT_OVERLAY || ", "")],
    "emptying": [
        (INIT, "-1);\n\t_exit(0);", "-1); sleep(2); _exit(0);"),
        (
            "supervisor/run/loop.c",
            "run->init.pid || run->recorder.pid || run->network.gate.pid",
            "run->payload_status < 0",
        ),
    ],
    "single-links": [(SURVEY, "item->links != 1", "0")],
    "no-following": [(SURVEY, "AT_SYMLINK_NOFOLLOW", "0"), (SURVEY, " | RESOLVE_NO_SYMLINKS", "")],
    "no-nss": [
        (SANDBOX, "#include <sched.h>", "#include <pwd.h>\n#include <sched.h>"),
        (SANDBOX, "return process_reset(err);", "getpwuid(1); return process_reset(err);"),
    ],
    "session": [(SANDBOX, "setsid() < 0", "0"), (PAYLOAD, "setsid() < 0", "0")],
    "terminal-ioctls": [(FIXED, "APPEND(filter, terminal_input);", "")],
    "low-bits": [(FIXED, "ONLY_FOR(SYS_ioctl),", f"ONLY_FOR(SYS_ioctl), {PASS_WITH_HIGH_BITS},")],
    "one-abi": [(FIXED, "RETURN(SECCOMP_RET_KILL_PROCESS)", "RETURN(SECCOMP_RET_ALLOW)")],
    "own-streams": [(LAUNCH, "{streams[0], streams[1]", "{0, streams[1]")],
    "still-prompt": [
        (PROMPT, "helper_signal(&run->recorder, SIGSTOP);\n\tif (run->recorder.pid)", "if (0)")
    ],
    "typed-ahead": [(PROMPT, "tcflush(prompt->fd, TCIFLUSH) == 0 &&", "")],
    "leased-owner": [(SANDBOX, "setresuid(0, spec->init_id, 0)", "setresuid(0, 0, 0)")],
    "thawed-init": [
        (LAUNCH, ".init_door = &helpers_door", ".init_door = &payload_door"),
        (CREDENTIALS, "PR_SET_PDEATHSIG, SIGKILL", "PR_SET_PDEATHSIG, 0"),
    ],
    "escaping": [("supervisor/caller/say.c", "text_escape(text)", "mem_strdup(text)")],
    "allowlist": [
        (PAYLOAD, "filter_load(payload->filter, payload->listens ? &listener : NULL, &err)", "0"),
        (LAUNCH, "= standby_is_possible(run)", "= false"),
    ],
    "fixed-calls": [(FIXED, "APPEND(filter, forbidden_calls);", "")],
    "fixed-sockets": [(FIXED, "APPEND(filter, sockets);", "")],
    "unknown-calls": [(FIXED, "\tappend_unknown_calls(filter, known);", "")],
    "no-caps-held": [("sandbox/seccomp/policy.c", '"CAP_SYS_CHROOT"', '"CAP_SYS_ADMIN"')],
    "bounding-set": [
        (CREDENTIALS, "TRY(clear_inherited_sets(err));", ""),
        (CREDENTIALS, " && has_no_capability(none)", ""),
    ],
    "groups": [
        (CREDENTIALS, "setgroups(0, NULL) < 0", "0"),
        (CREDENTIALS, "getgroups(0, NULL) == 0", "true"),
    ],
    "one-spelling": [("policy/rules/hostname.c", "(char)tolower((unsigned char)*at)", "*at")],
    "survival": [("gate/http/serve.c", "exchange->request.fault = fault;", "__builtin_trap();")],
    "pid-namespace": [without_namespace("CLONE_NEWPID"), (INIT, "getpid() != 1", "0")],
    "ipc-namespace": [without_namespace("CLONE_NEWIPC")],
    "net-namespace": [without_namespace("CLONE_NEWNET")],
    "own-root": [
        HOST_ROOT,
        ("supervisor/plan/system.c", "\tint terminals =", f"{SHOW} int terminals ="),
    ],
    "empty-root": [("helpers/common/confine.c", "chroot(EMPTY_DIR) < 0", "0")],
}


def program_of(file):
    return next((name for start, name in HELPERS.items() if file.startswith(start)), "paddock")


def build(top, name):
    folder, texts = top / "removed" / name, {}
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for file, old, new in REMOVALS[name]:
        text = texts.get(file) or (REPO / file).read_text()
        assert text.count(old) == 1, f"{name}: {file} must have this once: {old}"
        texts[file] = text.replace(old, new)
    for file, text in texts.items():
        (folder / f"{program_of(file)}.{Path(file).name}").write_text(text)
    programs = {program_of(file) for file in texts}
    targets = [folder / program for program in programs]
    make = ["make", "-s", f"BUILD={top}", *targets]
    subprocess.run(make, cwd=REPO, check=True, close_fds=False)
    for program in {"paddock", "paddock-recorder", *HELPERS.values()} - programs:
        (folder / program).hardlink_to(top / program)


if __name__ == "__main__":
    with ThreadPoolExecutor(4) as pool:
        [*pool.map(lambda name: build(Path(sys.argv[1]), name), sys.argv[2:] or REMOVALS)]
