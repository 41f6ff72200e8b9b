"""What the build and install.sh say on a machine that is not like this one."""

import os
import shutil
import subprocess

import pytest

from harness import REPO

pytestmark = pytest.mark.aside


def refusal(tmp_path, *settings):
    command = ["make", "-s", f"BUILD={tmp_path}/build", *settings]
    done = subprocess.run(command, cwd=REPO, capture_output=True, text=True)
    assert done.returncode != 0 and not [*tmp_path.rglob("*.o")]
    return done.stderr


def test_a_missing_library_is_named_with_the_packages_to_install(tmp_path):
    message = refusal(tmp_path, "PACKAGES=libuv libabsent")
    assert "cannot be built without libabsent." in message
    assert "libuv1-dev" in message and "libllhttp-dev or node-llhttp" in message


def test_a_missing_llhttp_is_named(tmp_path):
    (tmp_path / "llhttp.h").write_text("#error this header is not here\n")
    assert "without llhttp.h." in refusal(tmp_path, f"CPPFLAGS=-I{tmp_path}")


def test_an_older_glibc_is_refused(tmp_path):
    older = "#include_next <features.h>\n#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ 35\n"
    (tmp_path / "features.h").write_text(older)
    assert "needs glibc 2.36 or later" in refusal(tmp_path, f"CPPFLAGS=-I{tmp_path}")


def install_with(tmp_path, manager, script):
    """Installs the build's packages where `script` is the only package manager."""
    (tmp_path / manager).write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / manager).chmod(0o755)
    install = '. packaging/packages.sh; install_packages "${build_packages[@]}"'
    options = {"cwd": REPO, "env": {**os.environ, "PATH": tmp_path}, "text": True, "check": True}
    return subprocess.run([shutil.which("bash"), "-euc", install], capture_output=True, **options)


@pytest.mark.parametrize(
    "manager, words",
    [
        ("dnf", {"install", "-y", "glibc-static", "pkgconfig(libllhttp)"}),
        ("pacman", {"-S", "--noconfirm", "llhttp", "c-ares"}),
        ("zypper", {"install", "--non-interactive", "glibc-devel-static", "pkgconfig(libllhttp)"}),
    ],
)
def test_another_package_manager_is_given_its_own_names(tmp_path, manager, words):
    asked = {*install_with(tmp_path, manager, 'echo "$@"').stdout.split()}
    assert words <= asked and not [word for word in asked if word.endswith("-dev")]


@pytest.mark.parametrize("manager", ["pacman", "unknown"])
def test_packages_that_could_not_be_installed_are_listed(tmp_path, manager):
    message = install_with(tmp_path, manager, "exit 1").stderr
    assert "yourself" in message and "libseccomp" in message


def test_init_starts_although_the_flags_have_a_run_path(tmp_path):
    init = tmp_path / "paddock-init"
    flags = [f"BUILD={tmp_path}", "LDFLAGS=-Wl,-rpath,/opt/lib"]
    subprocess.run(["make", "-s", *flags, init], cwd=REPO, check=True)
    # It refuses to be anything but PID 1.
    assert subprocess.run([init]).returncode == 125
