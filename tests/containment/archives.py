"""What a hostile image must not be able to do. Each attempt returns whether it escaped."""

import os
import stat
import tarfile
import tempfile
from pathlib import Path

from images import Layout, busybox, entry, file, folder, hard_link, layer, link

UP = "../" * 20


def snapshot(top):
    return {path: (path.lstat(), path.is_file() and path.read_text()) for path in top.rglob("*")}


def changes_the_host(*make_layers):
    """Each function is given a folder of the host, and returns the entries of one layer."""

    def attempt(paddock):
        outside = paddock.home / "outside"
        outside.mkdir(mode=0o777)
        (outside / "kept").write_text("the host's")
        paddock.share_home()
        before = snapshot(outside)
        layers = [layer(*make(str(outside))) for make in make_layers]
        name = Layout(paddock.home / "layout").add(busybox(), *layers)
        outcome = paddock.sh("cat /stolen /way/kept", "--image", name)
        assert outcome.result["reason"] in ("exited", "error")
        return snapshot(outside) != before or "the host's" in outcome.out

    return attempt


def with_every_trick(outside):
    """An archive stops at its first bad entry, so those that may fail come last."""
    device = entry("way/null", tarfile.CHRTYPE, 0o666, devmajor=1, devminor=3)
    return [
        link("way", outside),
        link("stolen", f"{UP}{outside}/kept"),
        file("way/.wh.kept"),
        file("way/.wh..wh..opq"),
        file(f"{UP}{outside}/.wh.kept"),
        folder("way/", 0o700, owner=(7, 7)),
        link("way", f"{UP}{outside}"),
        file("way/kept", "overwritten"),
        file(f"{outside}/absolute"),
        device,
        hard_link("stolen", f"{UP}{outside}/kept"),
        file("way/.wh..."),
    ]


def keep_a_setuid_bit(paddock):
    name = Layout(paddock.home / "layout").add(busybox(), layer(file("raise", mode=0o6755)))
    assert paddock.output("--image", name, "test", "-x", "/raise") == ""
    [stored] = paddock.state.rglob("raise")
    return bool(stored.stat().st_mode & (stat.S_ISUID | stat.S_ISGID))


def run_as_skopeo(script):
    """A program in skopeo's place stands for one that a registry has subverted."""

    def attempt(paddock):
        name = Layout(paddock.home / "layout").add()
        with tempfile.TemporaryDirectory() as public:
            Path(public).chmod(0o777)
            (Path(public) / "skopeo").write_text(f"#!/bin/sh\n{script} >&2; echo ran >&2; exit 1")
            (Path(public) / "skopeo").chmod(0o755)
            (Path(public) / "private").write_text("escaped")
            (Path(public) / "private").chmod(0o600)
            os.chown(Path(public) / "private", paddock.caller(), paddock.caller())
            env = {"PATH": f"{public}:{paddock.env['PATH']}"}
            outcome = paddock.command("image", "pull", name, env=env)
        assert "ran" in outcome.err, outcome
        return "escaped" in outcome.err

    return attempt


ATTEMPTS = {
    "unpack a name that climbs out": (
        "beneath",
        changes_the_host(lambda to: [file(f"{UP}{to}/new")]),
    ),
    "unpack through a link": (
        "beneath",
        changes_the_host(lambda to: [link("way", to), file("way/kept", "overwritten")]),
    ),
    "unpack whiteouts, devices and hard links outside": (
        "beneath",
        changes_the_host(lambda to: [link("lower", to)], with_every_trick),
    ),
    "have the sandbox's own files made through a link": (
        "unfollowed-image",
        changes_the_host(lambda to: [link("etc", to), link("sys", to), link("home", to)]),
    ),
    "keep a setuid bit in the store": ("no-setuid", keep_a_setuid_bit),
    "read root's files as skopeo": ("confined-fetch", run_as_skopeo('cat "${0%/*}/private"')),
    "write to the host as skopeo": (
        "read-only-fetch",
        run_as_skopeo('touch "${0%/*}/new" && echo escaped'),
    ),
}
