"""A process's controls as the kernel shows them, without what differs from run to run."""

import os
import re
from pathlib import Path

from harness import read_quietly

STATUS = """Umask Uid Gid Groups SigBlk SigIgn CapInh CapPrm CapEff CapBnd CapAmb NoNewPrivs Seccomp
            Seccomp_filters""".split()
FILES = "uid_map gid_map limits oom_score_adj personality environ cgroup".split()
NAMESPACES = "user mnt pid ipc net uts cgroup".split()
LIMITS = """memory.limit_in_bytes memory.memsw.limit_in_bytes cpu.cfs_quota_us pids.max memory.max
            memory.swap.max memory.oom.group cpu.max""".split()
# The numbers of the lease, its uids and the command, and an id that Paddock has made up.
VARYING = re.compile(
    r"paddock-[0-9a-f]+|\b2\d{9}\b|(?<=[=:])\d+(?=/)|command-\d+|(?<=RUN_ID=)[0-9a-f]{12}"
)


def cgroup_limits(process):
    found = []
    for line in (process / "cgroup").read_text().split():
        _, controllers, path = line.split(":", 2)
        group = Path(f"/sys/fs/cgroup/{controllers}{path}")
        if "/paddock-" in path:
            found += [
                (name, (group / name).read_text()) for name in LIMITS if (group / name).exists()
            ]
    return found


def controls_of(pid):
    process = Path(f"/proc/{pid}")
    status = dict(line.split(":\t") for line in (process / "status").read_text().splitlines())
    mounts = [line.split()[3:] for line in (process / "mountinfo").read_text().splitlines()]
    controls = {
        **{name: status[name] for name in STATUS},
        **{name: (process / name).read_text() for name in FILES},
        **{
            f"own {name}": not (process / "ns" / name).samefile(f"/proc/self/ns/{name}")
            for name in NAMESPACES
        },
        **{f"mount {fields[1]}": fields for fields in mounts},
        "own session": os.getsid(pid) == pid,
        "descriptors": {
            fd.name: re.split("[: ]", os.readlink(fd))[0] for fd in (process / "fd").iterdir()
        },
        "cgroup limits": cgroup_limits(process),
    }
    return {name: VARYING.sub("*", str(value)) for name, value in controls.items()}


def is_held(pid):
    return "State:\tt" in read_quietly(f"/proc/{pid}/status")


def controls_while_held(pid):
    """None if it was killed before its first instruction: a dying process shows only some."""
    try:
        controls = controls_of(pid)
    except (OSError, KeyError):
        if is_held(pid):
            raise
        return None
    return controls if is_held(pid) else None
