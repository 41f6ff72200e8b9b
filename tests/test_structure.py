"""The boundaries of docs/architecture.md, as the compiler and the linker show them."""

import graphlib
import re
import subprocess

import pytest

from harness import BUILD, REPO
from programs import linked_sources

pytestmark = pytest.mark.aside

# What each folder may include besides itself.
LAYERS = {
    "base/": [],
    "policy/": ["base/"],
    "protocol/": ["base/", "policy/"],
    "netns/": ["base/"],
    "sandbox/": ["base/", "policy/paths.h", "protocol/", "netns/"],
    "transfer/": ["base/", "policy/paths.h"],
    "vm/guest/": [
        *("base/", "protocol/", "netns/", "sandbox/", "transfer/"),
        *("vm/mux/", "helpers/recorder/arguments.h"),
    ],
    "vm/helper/": ["base/", "protocol/", "helpers/common/", "vm/mux/"],
    "vm/mux/": ["base/", "protocol/"],
    "helpers/": ["base/", "policy/", "protocol/", "sandbox/seccomp/", "transfer/"],
    "relay/": ["base/", "policy/", "protocol/", "helpers/common/", "gate/wire/http.h"],
    "camera/": ["base/", "policy/", "protocol/", "helpers/common/", "relay/"],
    "connector/": ["base/", "protocol/", "transfer/"],
    "gate/": ["base/", "policy/", "protocol/", "netns/layout.h", "helpers/common/"],
    "supervisor/importer/": [
        *("base/", "policy/paths.h", "protocol/", "sandbox/"),
        *("helpers/common/", "supervisor/builtin/"),
    ],
    "supervisor/": ["base/", "policy/", "protocol/", "sandbox/", "netns/", "transfer/"],
}
SOURCES = sorted(
    {str(path.relative_to(REPO)) for folder in LAYERS for path in REPO.glob(f"{folder}**/*.[ch]")}
)


def output(*command):
    return subprocess.check_output(command, cwd=REPO, text=True)


def layer_of(name):
    return next(folder for folder in LAYERS if name.startswith(folder))


def test_includes_point_one_way():
    includes = {
        name: re.findall(r'^#include "(.*)"', (REPO / name).read_text(), re.MULTILINE)
        for name in SOURCES
    }
    wrong = [
        (name, header)
        for name, headers in includes.items()
        for header in headers
        if layer_of(header) != layer_of(name) and not header.startswith((*LAYERS[layer_of(name)],))
    ]
    assert len(includes) > 100 and not wrong
    graphlib.TopologicalSorter(includes).prepare()


def symbols(path, *options):
    lines = output("nm", "--portability", *options, path).splitlines()
    return {line.split()[0].split("@")[0] for line in lines}


def object_of(source):
    return BUILD / "obj" / f"{source[:-2]}.o"


# Init is compiled and linked in one step.
COMPILED = [name for name in SOURCES if name.endswith(".c") and "helpers/init/" not in name]


def test_no_object_files_call_each_other_in_a_circle():
    homes = {
        symbol: name
        for name in COMPILED
        for symbol in symbols(object_of(name), "--defined-only", "--extern-only")
    }
    calls = {
        name: {homes[s] for s in symbols(object_of(name), "--undefined-only") if s in homes}
        for name in COMPILED
    }
    assert "supervisor/run/lifecycle.c" in calls["supervisor/run/run.c"]
    graphlib.TopologicalSorter(calls).prepare()


def test_struct_run_is_private_to_one_file():
    naming = [name for name in SOURCES if re.search(r"struct run\b", (REPO / name).read_text())]
    assert naming == ["supervisor/run/run.c"]
    exported = symbols(object_of(naming[0]), "--defined-only", "--extern-only")
    assert exported == {"run_perform", "run_refuse"}


def test_a_runs_code_does_not_know_its_backend():
    words = re.compile(r"\b(isolation|machine|vm|vm_\w+|guest\w*|qemu\w*)\b", re.IGNORECASE)

    def mentions(folder):
        texts = [(REPO / name).read_text() for name in SOURCES if name.startswith(folder)]
        return [word for text in texts for word in words.findall(text)]

    assert mentions("supervisor/backend/") and not mentions("supervisor/run/")


SANDBOX_CALLS = {
    *("clone", "clone3", "unshare", "setns", "chroot", "pivot_root", "mount", "umount", "umount2"),
    *("open_tree", "move_mount", "mount_setattr", "fsopen", "fsconfig", "fsmount", "fspick"),
}


def sandbox_calls(program):
    """Those of the C library, those that are made by number, and Paddock's own for cgroups."""
    names = set()
    for source in {*linked_sources(BUILD / program)} & {*SOURCES}:
        names |= symbols(object_of(source))
        names |= {*re.findall(r"syscall\(\s*SYS_(\w+)", (REPO / source).read_text())}
    return {name for name in names if name in SANDBOX_CALLS or name.startswith("cgroup_")}


def test_the_monitor_makes_namespaces_mounts_and_cgroups_and_the_front_makes_none():
    expected = {"clone3", "setns", "move_mount", "pivot_root", "cgroup_create"}
    assert expected <= sandbox_calls("paddock-monitor")
    assert sandbox_calls("paddock") == set()


def test_the_monitor_has_no_parser_and_three_libraries_at_most():
    def parsers(program):
        return {s for s in symbols(BUILD / program) if re.match("cJSON_|json_|pcre2_|dlopen", s)}

    assert parsers("paddock") and not parsers("paddock-monitor")
    needed = re.findall(
        r"NEEDED.*\[lib([a-z]+)", output("readelf", "-d", BUILD / "paddock-monitor")
    )
    assert {*needed} <= {"c", "cap", "nl", "seccomp"}


def test_the_monitor_stays_within_5000_lines():
    texts = [(REPO / name).read_text() for name in linked_sources(BUILD / "paddock-monitor")]
    assert 1000 < sum(len([*filter(None, text.splitlines())]) for text in texts) <= 5000
