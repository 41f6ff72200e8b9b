"""A host as an administrator would set it up for jobs, in a mount namespace of its own."""

import json
import subprocess
from pathlib import Path

from harness import REPO, Outcome

EXAMPLES = REPO / "examples/schedulers"
USERS = {"first": 61001, "second": 61002}
SET_UP = f"""
mkdir -p "$0/upper/etc"; cp /etc/hosts /etc/resolv.conf "$0/upper/etc"
for dir in /etc /usr/bin /var/lib /var/spool; do
    mkdir -p "$0/upper$dir" "$0/work$dir"
    mount -t overlay -o "lowerdir=$dir,upperdir=$0/upper$dir,workdir=$0/work$dir" none $dir
done
ln -sf "$1" /usr/bin/paddock
mkdir -p /etc/paddock/profiles
install -m 644 {EXAMPLES}/report.json /etc/paddock/profiles
install -m 440 {EXAMPLES}/sudoers /etc/sudoers.d/paddock
echo 'Defaults secure_path=/usr/bin:/bin' >/etc/sudoers.d/path
echo paddock-jobs:x:61000:{",".join(USERS)} >>/etc/group
for user in {" ".join(f"{name}:x:{uid}:{uid}" for name, uid in USERS.items())}; do
    echo "$user::/nonexistent:/bin/sh" >>/etc/passwd
    echo "${{user%%:*}}:*:20000:0:99999:7:::" >>/etc/shadow
done
echo; exec cat
"""


class Host:
    def __init__(self, paddock):
        self.paddock = paddock
        self.holder = subprocess.Popen(
            ["unshare", "-m", "sh", "-ec", SET_UP, paddock.home, paddock.program],
            **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE},
        )
        assert self.holder.stdout.readline()
        self.root = Path(f"/proc/{self.holder.pid}/root")

    def close(self):
        self.run("root", "paddock kill --all; paddock gc")
        self.holder.communicate()

    def spawn(self, user, script, **options):
        become = (
            []
            if user == "root"
            else ["setpriv", f"--reuid={USERS[user]}", f"--regid={USERS[user]}", "--init-groups"]
        )
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = ["nsenter", "-m", "-t", str(self.holder.pid), *become, "sh", "-c", script]
        return subprocess.Popen(
            command, **{**pipes, **options}, text=True, env={"PATH": "/usr/bin:/bin"}
        )

    def run(self, user, script, input=""):
        process = self.spawn(user, script)
        out, err = process.communicate(input, 120)
        return Outcome(process.returncode, out, err)

    def base(self, **keys):
        (self.root / "etc/paddock/profiles/report.json").write_text(json.dumps(keys))

    def job(self, user="first", **keys):
        outcome = self.run(user, "sudo -n paddock job report --json", json.dumps(keys))
        outcome.result = json.loads(outcome.out or "null")
        assert outcome.result, outcome.err
        return outcome
