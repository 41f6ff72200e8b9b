"""Other sandboxes, which run `true` unless given a command, and a payload's limits without one."""

import contextlib
import json
import subprocess
from pathlib import Path

from harness import BUILD, REPO
from measure import PADDOCK, need

CGROUPS = Path("/sys/fs/cgroup")
HAS_V1 = (CGROUPS / "memory").exists()
# crun refuses a hybrid host, so it runs in a mount namespace that shows no unified tree.
HIDE_HYBRID = f"test ! -d {CGROUPS}/unified || mount -t tmpfs -o ro - {CGROUPS}/unified"
LINKS = {name: f"usr/{name}" for name in ["lib", "lib64", "bin"]}
TRUE = ["/usr/bin/true"]
# The limits of Paddock's `code` profile.
RESOURCES = {
    "memory": {"limit": 512 << 20},
    "cpu": {"quota": 100000, "period": 100000},
    "pids": {"limit": 256},
}


class Unavailable(Exception):
    """Says why a peer cannot run on this host."""


def floor():
    return [BUILD / "floor", *(["tasks"] if HAS_V1 else [])]


def bubblewrap(*command):
    links = [word for name, target in LINKS.items() for word in ["--symlink", target, name]]
    files = ["--ro-bind", "/usr", "/usr", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    return [need("bwrap"), "--unshare-all", "--die-with-parent", *links, *files, *(command or TRUE)]


def firejail(*command):
    return [
        need("firejail"),
        "--quiet",
        "--noprofile",
        "--net=none",
        "--seccomp",
        *(command or TRUE),
    ]


def sandbox_runtime(folder, *command):
    """Anthropic's `srt`, with one site allowed. It scans its working folder, so that is empty."""
    prefix = BUILD / "srt"
    program = prefix / "node_modules/.bin/srt"
    if not program.exists():
        raise Unavailable(f"{program} is missing; `make bench` installs it, with micromamba")
    settings = {
        "network": {"allowedDomains": ["a.test"], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []},
    }
    (folder / "empty").mkdir(parents=True)
    (folder / "settings.json").write_text(json.dumps(settings))
    launcher = [need("env"), "-C", folder / "empty", prefix / "bin/node"]
    return [*launcher, program, "--settings", folder / "settings.json", *(command or TRUE)]


def crun_bundle(folder, *flags, command=(), cgroup=None):
    """Returns the command. It has limits and Paddock's seccomp policy only if it has a `cgroup`."""
    (folder / "rootfs/usr").mkdir(parents=True)
    for name, target in LINKS.items():
        (folder / "rootfs" / name).symlink_to(target)
    subprocess.run([need("crun"), "spec", *flags], cwd=folder, check=True)
    spec = json.loads((folder / "config.json").read_text())
    spec["process"].update(terminal=False, args=command or TRUE)
    spec["mounts"] = [one for one in spec["mounts"] if not one["destination"].startswith("/sys")]
    spec["mounts"].append({"destination": "/usr", "source": "/usr", "options": ["rbind", "ro"]})
    if cgroup:
        policy = json.loads((REPO / "profiles/seccomp/code.json").read_text())
        spec["linux"].update(cgroupsPath=f"/{cgroup}", resources=RESOURCES, seccomp=policy)
    (folder / "config.json").write_text(json.dumps(spec))
    manager = "cgroupfs" if cgroup else "disabled"
    places = ["--root", folder / "state", f"--cgroup-manager={manager}"]
    return [need("crun"), *places, "run", "--bundle", folder, "bench"]


@contextlib.contextmanager
def mounts_for_crun():
    """The pid of a process in whose mount namespace crun can run."""
    command = ["unshare", "-m", "sh", "-ec", f"{HIDE_HYBRID}; echo; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        yield holder.pid


def own_cgroups():
    """This process's cgroup in each tree, as a path relative to that tree."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    return {
        CGROUPS / controllers.removeprefix("name="): Path(path.lstrip("/"))
        for _, controllers, path in lines
        if bool(controllers) == HAS_V1
    }


@contextlib.contextmanager
def cgroup_for_crun():
    """crun uses one path in every tree. This one lies beneath our own cgroup in each of them."""
    if (CGROUPS / "unified").is_dir():
        raise Unavailable("crun makes no cgroups on a hybrid host, which has both v1 and v2")
    own = own_cgroups()
    deepest = max(own.values(), key=lambda path: len(path.parts))
    if not all(deepest.is_relative_to(path) for path in own.values()):
        raise Unavailable("crun uses one path in every cgroup tree, and ours differ between trees")
    if not HAS_V1:
        enabled = (CGROUPS / deepest / "cgroup.subtree_control").read_text().split()
        if not {*RESOURCES} <= {*enabled}:
            raise Unavailable("crun would have to turn on controllers in cgroups that are not ours")
    cgroup = deepest / "paddock-bench-crun"
    # crun makes these parents and leaves them. If it fails, it leaves its cgroup too.
    parents = [
        tree / parent
        for tree, path in own.items()
        for parent in [deepest, *deepest.parents]
        if len(parent.parts) > len(path.parts)
    ]
    for taken in filter(Path.exists, parents):
        raise Unavailable(f"crun would make its cgroup in {taken}, which is not ours")
    try:
        yield cgroup
    finally:
        for left in filter(Path.exists, [*(tree / cgroup for tree in own), *parents]):
            left.rmdir()


def limit_files(cpus, memory, pids):
    quota = cpus * 100000
    if not HAS_V1:
        return {CGROUPS / "outside": {"cpu.max": quota, "memory.max": memory, "pids.max": pids}}
    own = dict(line.split(":")[1:] for line in Path("/proc/self/cgroup").read_text().split())
    own = {name: path.lstrip("/") for names, path in own.items() for name in names.split(",")}
    files = {"cpu.cfs_quota_us": quota, "memory.limit_in_bytes": memory, "pids.max": pids}
    trees = {name: name.split(".")[0] for name in files}
    return {CGROUPS / trees[n] / own[trees[n]] / "outside": {n: files[n]} for n in files}


@contextlib.contextmanager
def limited(cpus, memory, pids):
    """A launcher that puts its command under these limits."""
    groups = limit_files(cpus, memory, pids)
    try:
        for group, files in groups.items():
            group.mkdir()
            for name, value in files.items():
                (group / name).write_text(str(value))
        joins = "".join(f"echo 0 >{group}/cgroup.procs; " for group in groups)
        yield ["sh", "-ec", f'{joins}exec "$@"', "sh"]
    finally:
        for group in groups:
            group.rmdir()


def as_a_user(folder):
    """Chromium's sandbox needs an ordinary user, who needs a folder that it can read."""
    subprocess.run(["cp", "-R", REPO / "tests/payloads", folder / "app"], check=True)
    (folder / "node_modules").mkdir()
    playwright = REPO / "node_modules/playwright-core"
    subprocess.run(["cp", "-R", playwright, folder / "node_modules"], check=True)
    folder.chmod(0o755)
    scratch = 'mount -t tmpfs none /tmp; exec "$@"'
    user = [need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups", "--reset-env"]
    browser = subprocess.check_output(
        [PADDOCK, "run", "-qpbrowser", "printenv", "PADDOCK_BROWSER"], text=True
    )
    env = ["env", "-C", folder, "HOME=/tmp", f"PADDOCK_BROWSER={browser.strip()}"]
    return ["unshare", "-pf", "--mount-proc", "sh", "-ec", scratch, "sh", *user, *env]
