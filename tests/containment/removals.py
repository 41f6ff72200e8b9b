"""Builds of Paddock that each lack a control, in build/removed/NAME. Run this to make them.

A removal is a list of edits: a file, a text that occurs in it, and what takes its place. None may
touch the private mounts or pivot_root, since the machine itself depends on those.
"""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import PROGRAMS, REPO, linked_sources

SANDBOX, PAYLOAD = "sandbox/container/start.c", "sandbox/container/payload.c"
CONTAINER, INIT = "sandbox/container/container.c", "helpers/init/main.c"
FIXED, CREDENTIALS = "sandbox/seccomp/fixed.c", "base/credentials.c"
LIFECYCLE, PROMPT = "supervisor/run/lifecycle.c", "supervisor/approvals/prompt.c"
SURVEY, LIVE = "helpers/collector/survey.c", "helpers/collector/live.c"
TREE, STEADY, INSIDE = "transfer/tree.c", "transfer/steady.c", "transfer/inside.c"
WORKSPACE, DOWNLOADS = "helpers/collector/workspace.c", "relay/downloads.c"
IMPORTER, FETCH = "supervisor/importer/main.c", "supervisor/importer/fetch.c"
UNPACK, WRITER = "supervisor/importer/unpack.c", "supervisor/importer/writer.c"

LET_THE_KERNEL_RESOLVE = """struct layered top;
    if (layers_find(writer->layers, path, &top) < 0)
        return writer->dir = openat(writer->layers->tops[0], path + 1, O_PATH);"""
FOLLOW_LINKS = "#include <fcntl.h>\n#undef INSIDE\n#define INSIDE RESOLVE_IN_ROOT"
HOST_ROOT = (SANDBOX, "on_host = start->grant->payload_id", "on_host = 0")
PASS_WITH_HIGH_BITS = """BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 28), IF_EQUAL(0, 1, 0),
    RETURN(FILTER_UNDECIDED)"""
END_WITH_THE_PAYLOAD = """if (lifecycle->outcome.status >= 0 && reported->phase == PHASE_RUNNING)
    on_init_end(lifecycle, lifecycle->init.pidfd);"""
SHOW = """char *getenv(const char *);
    root_add(root, ROOT_BIND, "/run/paddock/slots", "/run/paddock/slots");
    root_add(root, ROOT_BIND, "/state", getenv("PADDOCK_STATE_DIR"));"""


def without_namespace(flag):
    return SANDBOX, "& ~shared,", f"& ~shared & ~{flag},"


REMOVALS = {
    "refusal": [(SANDBOX, "return process_reset(err);", "process_reset(err); return 0;")],
    "closing": [("base/fd.c", "close_range(0, ~0U, CLOSE_RANGE_CLOEXEC) < 0", "0")],
    "environment": [(CONTAINER, "= launch->environment.items", "= __environ")],
    "leased-uid": [HOST_ROOT],
    "undumpable": [(INIT, "PR_SET_DUMPABLE, 0,", "PR_SET_DUMPABLE, 1,")],
    "init-environment": [(SANDBOX, "(char *[]){NULL}", "environ")],
    "mount-by-fd": [("sandbox/container/sources.c", 'step->fd, "", 0', "AT_FDCWD, step->text, 0")],
    "overlay": [("sandbox/container/enter.c", "step->kind == ROOT_OVERLAY || ", "")],
    "emptying": [
        (INIT, "-1);\n\t_exit(0);", "-1); sleep(2); _exit(0);"),
        (CONTAINER, "\tsend_signal(sandbox, SIGKILL);", ""),
        (CONTAINER, "child_reap(&container->init)", "0"),
        (
            LIFECYCLE,
            "struct lifecycle {",
            "static void on_init_end(void *, int); struct lifecycle {",
        ),
        (LIFECYCLE, "\tfollow_holds(lifecycle);", END_WITH_THE_PAYLOAD),
        (LIFECYCLE, "!spec->hooks->has_output(spec->owner)", "true"),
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
    "own-streams": [
        (
            CONTAINER,
            "= fd_take(&container->streams[i])",
            "= i ? fd_take(&container->streams[i]) : dup(0)",
        )
    ],
    "still-prompt": [(PROMPT, "recorder_suspend(prompt->recorder, true);", "")],
    "typed-ahead": [(PROMPT, "tcflush(prompt->fd, TCIFLUSH) == 0 &&", "")],
    "leased-owner": [(SANDBOX, "setresuid(0, start->grant->init_id, 0)", "setresuid(0, 0, 0)")],
    "thawed-init": [
        (CONTAINER, "= &helpers_cgroup", "= &launch.cgroup_fds"),
        (CREDENTIALS, "PR_SET_PDEATHSIG, SIGKILL", "PR_SET_PDEATHSIG, 0"),
    ],
    "escaping": [("supervisor/caller/say.c", "text_escape(text)", "mem_strdup(text)")],
    "allowlist": [
        (PAYLOAD, "filter_load(payload->filter, payload->listens ? &listener : NULL, &err)", "0"),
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
    "survival": [
        (
            "gate/http/serve.c",
            'return exchange_refuse_with(exchange, DENIAL_MALFORMED, "%s", fault);',
            "__builtin_trap();",
        )
    ],
    "pid-namespace": [without_namespace("CLONE_NEWPID"), (INIT, "getpid() != 1", "0")],
    "ipc-namespace": [without_namespace("CLONE_NEWIPC")],
    "net-namespace": [without_namespace("CLONE_NEWNET")],
    "own-root": [
        HOST_ROOT,
        ("supervisor/plan/system.c", "\tTRY(tree ?", f"{SHOW} TRY(tree ?"),
    ],
    "empty-root": [("helpers/common/confine.c", "chroot(argv[2]) < 0", "0")],
    "unfollowed": [
        (TREE, " | RESOLVE_NO_SYMLINKS", ""),
        (TREE, " | O_NOFOLLOW", ""),
        (STEADY, " | RESOLVE_NO_SYMLINKS", ""),
    ],
    "unfollowed-in": [(file, "#include <fcntl.h>", FOLLOW_LINKS) for file in [LIVE, INSIDE]],
    "no-links-out": [
        (TREE, " && !tree->takes_links", " && 0"),
        ("transfer/receive.c", " && receiving->to->takes_links", ""),
    ],
    "regular-files": [
        (TREE, "!S_ISREG(mode) && !S_ISDIR(mode)", "0"),
        (STEADY, " | O_NONBLOCK", ""),
        (STEADY, "!S_ISREG(file->status.st_mode)", "0"),
        (
            WORKSPACE,
            "return S_ISREG(status->st_mode)",
            "return S_ISFIFO(status->st_mode) || S_ISREG(status->st_mode)",
        ),
    ],
    "staging": [("helpers/collector/stage.c", "tree->dir = stage.top;", "")],
    "inner-links": [
        (WORKSPACE, "link_leads_out(workspace, entry, buffer_text(&new->contents))", "0")
    ],
    "no-git": [(WORKSPACE, "is_of_git(entry->name)", "0")],
    "hidden-files": [(WORKSPACE, "list_has(workspace->hidden, entry->name)", "0")],
    "unfollowed-source": [
        (WORKSPACE, "AT_SYMLINK_NOFOLLOW", "0"),
        (WORKSPACE, " | O_NOFOLLOW", ""),
    ],
    "no-overwriting": [("transfer/destination.c", "to->if_taken != TAKEN_REPLACE", "0")],
    "plain-names": [(DOWNLOADS, 'strspn(start, ". ")', "0")],
    "plain-guids": [
        (DOWNLOADS, "strlen(guid) != GUID_LENGTH", "0"),
        (DOWNLOADS, "guid[strspn(guid, GUID_CHARACTERS)]", "0"),
    ],
    "beneath": [
        (IMPORTER, "TRY(confine(err));", ""),
        (IMPORTER, "mount_clone_writable(AT_FDCWD, folder)", "open(folder, O_PATH)"),
        (
            UNPACK,
            'path_normalise("/", name)',
            '(strstr(name, "..") ? path_join : path_normalise)("/", name)',
        ),
        (WRITER, "\tstruct layered top;", LET_THE_KERNEL_RESOLVE),
    ],
    "no-setuid": [(WRITER, "07777 : 01777", "07777 : 07777")],
    "unfollowed-image": [
        ("sandbox/container/enter.c", "S_ISDIR(held.st_mode))\n", "!S_ISREG(held.st_mode))\n"),
        ("sandbox/container/enter.c", " | O_NOFOLLOW", ""),
        ("supervisor/plan/image.c", "\tif (!plan->image)\n", "\tif (plan)\n"),
    ],
    "confined-fetch": [(FETCH, "TRY(credentials_drop_as_child(fetcher, err));", "")],
    "read-only-fetch": [(FETCH, "MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID", "0")],
    "no-dragged-files": [("relay/client.c", '"Input.dragIntercepted"', '"none"')],
}


def programs_with(top, file):
    """Of the files that init shares with other programs, its own copy is left as it is."""
    if file == INIT:
        return ["paddock-init"]
    others = [name for name in PROGRAMS if name != "paddock-init"]
    return [name for name in others if file in linked_sources(top / name)]


def build(top, name):
    folder, texts = top / "removed" / name, {}
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for file, old, new in REMOVALS[name]:
        text = texts.get(file) or (REPO / file).read_text()
        assert text.count(old) == 1, f"{name}: {file} must have this once: {old}"
        texts[file] = text.replace(old, new)
    programs = set()
    for file, text in texts.items():
        for program in programs_with(top, file):
            (folder / f"{program}.{Path(file).name}").write_text(text)
            programs.add(program)
    targets = [folder / program for program in programs]
    make = ["make", "-s", f"BUILD={top}", *targets]
    subprocess.run(make, cwd=REPO, check=True, close_fds=False)
    for program in {*PROGRAMS} - programs:
        (folder / program).hardlink_to(top / program)


if __name__ == "__main__":
    with ThreadPoolExecutor(4) as pool:
        [*pool.map(lambda name: build(Path(sys.argv[1]), name), sys.argv[2:] or REMOVALS)]
