"""--isolation vm beside a bare QEMU. With BENCH_KVM=1 both use KVM, and otherwise both emulate."""

import os
import subprocess
import time
from pathlib import Path

import paddock as sdk
from bench_pool import ECHO, from_pool, time_of
from harness import IN_VM, KERNEL, QEMU, VM_KEYWORDS, children_of, monitor_of
from measure import PADDOCK, interleave, memory_mb, report, timed

USES_KVM = os.environ.get("BENCH_KVM") == "1"
FLAGS = [flag for flag in IN_VM if not (USES_KVM and flag == "--vm-emulate")]
EXITING_INIT = "#include <sys/reboot.h>\nint main(void) { return reboot(RB_AUTOBOOT); }"
# What Debian's kernel needs to boot on this machine at all, and to end QEMU afterwards.
NEEDED = "console=ttyS0 quiet panic=-1 reboot=t"


def make_initramfs(folder):
    compile = ["cc", "-static", "-xc", "-", "-o", folder / "init"]
    subprocess.run(compile, input=EXITING_INIT, text=True, check=True)
    with open(folder / "initramfs", "wb") as archive:
        pack = ["cpio", "--quiet", "-o", "-H", "newc"]
        subprocess.run(pack, input=b"init\n", stdout=archive, cwd=folder, check=True)
    return folder / "initramfs"


def idle_machine():
    """The options that Paddock gives QEMU, and the memory of each part a few seconds later."""
    command = [PADDOCK, "run", "-q", *FLAGS, "sh", "-c", "echo; read line"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        time.sleep(3)
        monitor = monitor_of(running.pid)
        [qemu] = children_of(*children_of(monitor, "paddock-init"))
        words = Path(f"/proc/{qemu}/cmdline").read_text().split("\0")
        memory = {
            "QEMU and its guest": memory_mb(qemu),
            "of that, not the files of QEMU and the kernel": memory_mb(qemu, "Pss_Anon"),
            "Paddock's own processes": sum(
                map(memory_mb, [running.pid, monitor, *children_of(monitor)])
            ),
        }
        running.communicate(b"\n")
    return dict(zip(words, words[1:])), memory


def pooling(how):
    options = {**VM_KEYWORDS, "vm_emulate": not USES_KVM}
    with sdk.Pool(size=2, **options) as pool:
        cases = {
            "paddock.run": lambda: time_of(lambda: sdk.run(ECHO, **options)),
            "pool.take and box.exec": lambda: from_pool(pool, lambda box: box.exec(ECHO)),
        }
        report(f"From Python: printing a line, {how}", "ms", interleave(cases, 15), "paddock.run")


def run(folder):
    options, memory = idle_machine()
    bare = ["/usr/bin/env", f"LD_LIBRARY_PATH={QEMU.parent.parent}/lib/x86_64-linux-gnu", QEMU]
    bare += [
        "-nodefaults",
        "-display",
        "none",
        "-no-reboot",
        "-serial",
        "null",
        "-M",
        "microvm,rtc=on",
    ]
    for name in ["qemu", "seabios"]:
        bare += ["-L", QEMU.parent.parent / "share" / name]
    bare += [word for name in ["-accel", "-cpu", "-smp", "-m"] for word in (name, options[name])]
    bare += ["-kernel", KERNEL / "kernel", "-initrd", make_initramfs(folder), "-append"]
    clock = [word for word in options["-append"].split() if word.startswith("tsc_early")]
    cases = {
        "bare QEMU": timed([*bare, " ".join([NEEDED, *clock])]),
        "bare, with our kernel options": timed([*bare, options["-append"]]),
        "paddock": timed([PADDOCK, "run", "-q", *FLAGS, "true"]),
        "paddock, with an allowlist": timed(
            [PADDOCK, "run", "-q", *FLAGS, "--allow=a.test", "true"]
        ),
    }
    how = "under KVM" if USES_KVM else "EMULATED"
    report(f"Start to teardown of `true`, {how}", "ms", interleave(cases, 15), "bare QEMU")
    pooling(how)
    print(f"\nAn idle machine with --memory 512m, {how}, PSS")
    for name, megabytes in memory.items():
        print(f"  {name:48}{megabytes:8.1f} MB")
