"""Other sandboxes, each set up to run `true`, and a payload's limits without a sandbox."""

import contextlib
import json
import subprocess
from pathlib import Path

from harness import BUILD
from measure import need

CGROUPS = Path("/sys/fs/cgroup")
HAS_V1 = (CGROUPS / "memory").exists()
# crun refuses a hybrid host, so it runs in a mount namespace that shows no unified tree.
HIDE_HYBRID = f"test ! -d {CGROUPS}/unified || mount -t tmpfs -o ro - {CGROUPS}/unified"
LINKS = {name: f"usr/{name}" for name in ["lib", "lib64", "bin"]}


def floor():
    return [BUILD / "floor", *(["tasks"] if HAS_V1 else [])]


def bubblewrap():
    links = [word for name, target in LINKS.items() for word in ["--symlink", target, name]]
    files = ["--ro-bind", "/usr", "/usr", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    return [need("bwrap"), "--unshare-all", "--die-with-parent", *links, *files, "/usr/bin/true"]


def firejail():
    return [need("firejail"), "--quiet", "--noprofile", "--net=none", "--seccomp", "/usr/bin/true"]


def crun_bundle(folder, *flags):
    """Returns the command. It has no cgroups and no filter."""
    (folder / "rootfs/usr").mkdir(parents=True)
    for name, target in LINKS.items():
        (folder / "rootfs" / name).symlink_to(target)
    subprocess.run([need("crun"), "spec", *flags], cwd=folder, check=True)
    spec = json.loads((folder / "config.json").read_text())
    spec["process"].update(terminal=False, args=["/usr/bin/true"])
    spec["mounts"] = [one for one in spec["mounts"] if not one["destination"].startswith("/sys")]
    spec["mounts"].append({"destination": "/usr", "source": "/usr", "options": ["rbind", "ro"]})
    (folder / "config.json").write_text(json.dumps(spec))
    places = ["--root", folder / "state", "--cgroup-manager=disabled"]
    return [need("crun"), *places, "run", "--bundle", folder, "bench"]


@contextlib.contextmanager
def crun(folder):
    command = ["unshare", "-m", "sh", "-ec", f"{HIDE_HYBRID}; echo; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        yield holder.pid, crun_bundle(folder)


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
