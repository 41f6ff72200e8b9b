"""An ordinary user with no sudo, on a machine that is set up for rootless runs.

The account, its subordinate ids and the setuid newuidmap exist only in a mount namespace that ends
with the test. The user's cgroups are new ones beneath the test's own.
"""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, CGROUPS, FIRST_SUBORDINATE, REPO, Outcome, living_processes, wait_until

NAME, UID, OTHER_GID = "operator", 61010, 61011
SUBORDINATES = 65536
SET_UP = f"""
mount -t tmpfs -o mode=755 none memory
cp /etc/hosts /etc/resolv.conf upper
mount -t overlay -o lowerdir=/etc,upperdir=upper,workdir=work none /etc
install -D -m 4755 -t memory/bin {BUILD}/tools/usr/bin/new?idmap
sed -i '/^{NAME}:/d' /etc/passwd /etc/group /etc/shadow /etc/gshadow
echo {NAME}:x:{UID}:{UID}::$PWD/home:/bin/sh >>/etc/passwd
echo '{NAME}:*:20000:0:99999:7:::' >>/etc/shadow
printf '{NAME}:x:{UID}:\\nteam:x:{OTHER_GID}:{NAME}\\n' >>/etc/group
echo {NAME}:{FIRST_SUBORDINATE}:{SUBORDINATES} | tee /etc/subuid >/etc/subgid
"""
CONTROLLERS = {"memory", "cpu", "cpuacct", "pids"}


def opening_the_way(path):
    """Commands that cover a private folder above `path` with one that has only the way there."""
    closed = [folder for folder in path.parents if not folder.stat().st_mode & 1]
    if not closed:
        return ""
    return f"""kept=$(mktemp -d memory/XXXXXX); mount --rbind {path} $kept
               mount -t tmpfs -o mode=755 none {closed[-1]}; mkdir -p {path}
               mount --rbind $kept {path}\n"""


def give(*paths):
    """A live run may rename a file meanwhile, which is the user's already."""
    of_others = ["!", "-uid", str(UID), "-uid", f"-{FIRST_SUBORDINATE}"]
    change = ["-exec", "chown", "-h", f"{UID}:{UID}", "{}", "+"]
    subprocess.run(["find", *paths, *of_others, *change], stderr=subprocess.DEVNULL)


def make_cgroups():
    """Returns a new cgroup for each tree, and the groups that the user's shell is in."""
    if not (CGROUPS / "memory").exists():
        (CGROUPS / "cgroup.subtree_control").write_text("+memory +cpu +pids")
        group = Path(tempfile.mkdtemp(prefix="user-", dir=CGROUPS))
        (group / "shell").mkdir()
        return {"": group}, [group / "shell"]
    groups = {}
    for line in Path("/proc/self/cgroup").read_text().split():
        _, names, path = line.split(":", 2)
        parent = CGROUPS / (names or "unified") / path[1:]
        if (not names or {*names.split(",")} & CONTROLLERS) and parent.exists():
            groups[names] = Path(tempfile.mkdtemp(prefix="user-", dir=parent))
    return groups, [*groups.values()]


class Laptop:
    uid = UID

    def __init__(self, tests_folder):
        """The user can reach the checkout, and what is given in `tests_folder`."""
        self.folder = Path(tempfile.mkdtemp(prefix="paddock-user-"))
        self.tests_folder = tests_folder
        self.home, self.runtime = self.folder / "home", self.folder / "run"
        self.own = []
        self.slots = self.runtime / "paddock/slots"
        for folder in [self.home, self.runtime]:
            folder.mkdir(mode=0o700)
            give(folder)
        for name in ["memory", "upper", "work"]:
            (self.folder / name).mkdir()
        self.cgroups, self.joined = make_cgroups()
        for folder in [self.folder, tests_folder, *self.cgroups.values()]:
            folder.chmod(0o755)
        for group in self.cgroups.values():
            give(group)
        script = f"{SET_UP}{opening_the_way(REPO)}{opening_the_way(tests_folder)}echo; exec cat"
        self.holder = subprocess.Popen(
            ["unshare", "-m", "sh", "-ec", script],
            **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": self.folder},
        )
        assert self.holder.stdout.readline()
        self.root = Path(f"/proc/{self.holder.pid}/root")
        self.env = {
            "PATH": f"{self.folder}/memory/bin:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "XDG_RUNTIME_DIR": str(self.runtime),
        }

    def as_root(self):
        return ["/usr/bin/nsenter", "-m", "-t", str(self.holder.pid)]

    def as_root_in_the_users_cgroups(self, cwd=None):
        joins = "".join(f"echo 0 >{group}/cgroup.procs; " for group in self.joined)
        script = f'{joins}cd "$0"; unset OLDPWD PWD; exec "$@"'
        return [*self.as_root(), "/bin/sh", "-ec", script, cwd or self.home]

    def as_user(self, cwd=None, launcher=()):
        """A launcher. Each of its programs replaces the last, so the command has its pid."""
        become = ["/usr/bin/setpriv", f"--reuid={UID}", f"--regid={UID}", "--init-groups"]
        return [*self.as_root_in_the_users_cgroups(cwd), *launcher, *become]

    def adopt(self, *words, also):
        """Gives the user `also`, all in `own`, and each folder of the tests that a word names."""
        pattern = re.escape(f"{self.tests_folder}/") + r"[\w.-]+"
        give(
            also, *self.own, *filter(os.path.exists, re.findall(pattern, " ".join(map(str, words))))
        )

    def sh(self, script, launcher=None, **env):
        command = [*(launcher or self.as_user()), "sh", "-ec", script]
        done = subprocess.run(
            command, env={**self.env, **env}, capture_output=True, text=True, timeout=300
        )
        return Outcome(done.returncode, done.stdout, done.stderr)

    def administer(self, script):
        """Runs a script as root, where sudo changes nothing."""
        script = f'sudo() {{ "$@"; }}\n{script}'
        outcome = self.sh(script, self.as_root(), PATH="/usr/sbin:/usr/bin:/sbin:/bin")
        assert outcome.code == 0, outcome
        return outcome.out

    def processes(self):
        def is_users(status):
            uid = int(status["Uid"].split()[1])
            return uid == UID or 0 <= uid - FIRST_SUBORDINATE < 2 * SUBORDINATES

        return living_processes(is_users)

    def traces(self):
        groups = [path for group in self.cgroups.values() for path in group.glob("paddock-*")]
        return {*self.processes(), *groups, *self.slots.glob("*")}

    def close(self):
        wait_until(lambda: not self.processes())
        self.holder.communicate()
        for group in self.cgroups.values():
            subprocess.run(["find", group, "-depth", "-type", "d", "-delete"], check=True)
        shutil.rmtree(self.folder)
