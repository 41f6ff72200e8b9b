"""Running an image: its settings, its user, and what works with it."""

import json
import tarfile
from pathlib import Path

import pytest

from harness import FIRST_ID, children_of
from images import busybox, entry, file, layer, link, skopeo

PRIVATE = layer(
    file("root/note", "root's\n", 0o600),
    file("home/app/note", "app's\n", 0o600, owner=(1001, 1001)),
    file("etc/for-staff", "staff's\n", 0o640, owner=(0, 50)),
    file("etc/shadow", "nobody's\n", 0),
)
READ_ALL = "cat /root/note /home/app/note /etc/for-staff /etc/shadow 2>/dev/null || true"


@pytest.fixture
def image(layout):
    """The flags for a small system with these further entries and this configuration."""

    def make(*entries, **config):
        return "--image", layout.add(busybox(), layer(*entries), **config)

    return make


@pytest.mark.parametrize(
    "flags, printed",
    [
        ([], "entry usual"),
        (["given"], "entry given"),
        (["--entrypoint", "echo"], ""),
        (["--entrypoint", "echo", "given"], "given"),
        (["--entrypoint", "echo", "--entrypoint", "more", "given"], "more given"),
        (["--entrypoint", "", "echo", "given"], "given"),
    ],
)
def test_the_entrypoint_and_command_follow_dockers_rules(paddock, image, flags, printed):
    outcome = paddock.run(*image(Entrypoint=["echo", "entry"], Cmd=["usual"]), *flags)
    assert outcome.out == f"{printed}\n" and outcome.result["command"] == ["echo", *printed.split()]


def test_a_missing_command_is_explained(paddock, image):
    assert "there is no command" in paddock.run(*image()).err
    outcome = paddock.run(*image(), "python3")
    assert outcome.code == 127 and "python3 was not found in the image" in outcome.err


def test_the_images_variables_give_way_to_the_callers(paddock, image):
    flags = image(Env=["PATH=/opt/bin:/bin", "A=image", "B=image=too", "LANG=de_DE", "BARE"])
    printed = paddock.shell('echo "$PATH $A $B $LANG ${BARE-unset}"', *flags, "-e", "A=caller")
    assert printed == "/opt/bin:/bin caller image=too de_DE unset\n"


def test_the_working_directory_is_the_images_unless_one_is_chosen(paddock, image):
    flags = image(WorkingDir="/srv/absent")
    assert paddock.output(*flags, "pwd") == "/srv/absent\n"
    assert paddock.output(*flags, "-w", "/downloads", "pwd") == "/downloads\n"
    assert paddock.output(*paddock.profile(workdir="/downloads"), *flags, "pwd") == "/downloads\n"
    assert paddock.output(*image(), "pwd") == "/\n"
    assert "hidden by the sandbox's own /tmp" in paddock.refusal(*image(WorkingDir="/tmp/app"))
    assert paddock.output(*image(WorkingDir="/tmp"), "pwd") == "/tmp\n"


def test_a_home_that_root_owns_is_still_the_users(paddock, image):
    flags = image(file("home/other/.profile", "kept\n"), User="other")
    assert paddock.shell("touch ~/a && cat ~/.profile; echo ~", *flags) == "kept\n/home/other\n"


@pytest.mark.parametrize("named, used", [("/srv",) * 2, ("/var/tmp",) * 2, ("/tmp/work", "/tmp")])
def test_the_images_tmpdir_can_be_written(paddock, image, named, used):
    flags = image(file(f"{named[1:]}/a"), Env=[f"TMPDIR={named}"])
    outcome = paddock.sh("dirname $(mktemp)", *flags)
    assert outcome.out == f"{used}\n" and ("TMPDIR is" in outcome.err) == (named != used)


def test_a_proxy_that_the_image_names_is_warned_of(paddock, image):
    flags = [*image(Env=["https_proxy=http://corp.test:8080"]), "--allow=ok.test"]
    assert "clear it with -e https_proxy=," in paddock.run(*flags, "true").err
    assert "warning" not in paddock.run(*flags, "-e", "https_proxy=", "true").err


@pytest.mark.parametrize("user", ["", "root", "0:0"])
@pytest.mark.root_only("without root, all of an image is the payload's")
def test_root_runs_as_1000_owns_roots_files_and_reads_all(paddock, layout, user):
    flags = "--image", layout.add(busybox(), PRIVATE, User=user)
    script = f"id; echo $HOME; stat -c %u:%g /bin/busybox; grep -c app /etc/passwd; {READ_ALL}"
    assert paddock.shell(script, *flags).splitlines() == [
        *("uid=1000(agent) gid=1000(agent)", "/root", "1000:1000", "1"),
        *("root's", "app's", "staff's", "nobody's"),
    ]


@pytest.mark.root_only("without root, all of an image is the payload's")
def test_another_user_reads_what_it_could_and_no_more(paddock, layout):
    flags = "--image", layout.add(busybox(), PRIVATE, User="app")
    script = f"id; echo $HOME; stat -c %U /bin/busybox; {READ_ALL}"
    assert paddock.shell(script, *flags).splitlines() == [
        *("uid=1001(app) gid=1001(app)", "/home/app", "root", "app's", "staff's")
    ]
    assert paddock.shell(f"id -g; {READ_ALL}", *flags, "--user", "app:other") == "1000\napp's\n"
    assert "root's" in paddock.shell(READ_ALL, *flags, "--user", "root")
    stranger = paddock.shell("id; touch ~/a; echo $HOME", *flags, "--user", "1000680000")
    assert stranger == "uid=1000680000(agent) gid=0(root)\n/home/agent\n"
    assert 'no user "absent"' in paddock.refusal(*flags, "--user", "absent")


@pytest.mark.root_only("without root, all of an image is the payload's")
def test_the_payload_has_a_leased_id_on_the_host_and_no_power_inside(paddock, image):
    disk = entry("disk", tarfile.BLKTYPE, 0o666, devmajor=254, devminor=0)
    setuid = file("bin/id", Path("/bin/busybox").read_bytes(), 0o6755)
    script = "echo ready; read _; /bin/id -u; stat -c %F /disk; grep CapEff /proc/self/status"
    running = paddock.start(*image(disk, setuid, User="app:root"), "sh", "-c", script).ready()
    [payload] = children_of(running.part("init"))
    status = Path(f"/proc/{payload}").stat()
    assert status.st_uid == status.st_gid >= FIRST_ID
    assert running.finish("\n").out == f"1001\nregular empty file\nCapEff:\t{'0' * 16}\n"


def test_the_root_is_read_only_but_for_the_home_and_nothing_lasts(paddock, image):
    flags = image(file("root/.profile", "kept\n"))
    script = """cat ~/.profile; echo changed >~/.profile; touch /tmp/a /var/tmp/a /downloads/a
        for path in /a /etc/passwd /home/app/a /dev/a; do touch $path 2>&- || echo no; done"""
    for _ in range(2):
        assert paddock.shell(script, *flags) == "kept\n" + "no\n" * 4


def test_a_writable_root_is_thrown_away_and_keeps_to_the_scratch_limit(paddock, image):
    flags = [*image(file("usr/lib/old/a", "a")), "--writable-root", "--scratch", "8m"]
    script = "ls /usr/lib; mv /usr/lib/old /usr/lib/new; rm /bin/vi; echo b >>/usr/lib/new/a"
    for _ in range(2):
        assert paddock.shell(f"{script}; cat /usr/lib/new/a", *flags) == "old\nab\n"
    outcome = paddock.sh("head -c 9000000 /dev/zero >/big", *flags)
    assert outcome.code == 1 and outcome.result["limits_hit"] == ["scratch"]
    assert "the space for changes to the image was full" in outcome.err
    as_app = paddock.sh("touch /usr/a", *flags, "--user", "app")
    assert as_app.code == 0 if paddock.laptop else "denied" in as_app.err
    assert "need --image" in paddock.refusal("--writable-root")


def test_mounts_and_secrets_land_where_the_images_links_lead(paddock, image, tmp_path):
    (tmp_path / "data").write_text("mounted\n")
    flags = image(
        file("var/opt/own", "own\n"),
        link("opt", "var/opt"),
        file("var/run/pid", "pid\n"),
        link("run", "/var/run"),
        link("etc/resolv.conf", "../run/systemd/absent"),
        link("trap", "/proc"),
    )
    more = ["--mount", f"{tmp_path}:/opt/in", "--secret", "S", "--raw"]
    script = "cat /opt/own /var/opt/in/data /run/pid /run/secrets/S /etc/resolv.conf"
    assert paddock.shell(script, *flags, *more, env={"S": "hush"}) == "own\nmounted\npid\nhush"
    assert "the sandbox's own" in paddock.refusal(*flags, "--mount", f"{tmp_path}:/trap/sys")


def test_an_image_reaches_sites_and_keeps_its_roots_beside_the_runs(paddock, image, net):
    flags = image(
        file("etc/ssl/certs/ca-certificates.crt", "the system's roots"),
        file("opt/corp.pem", "the company's roots"),
        Env=["NODE_EXTRA_CA_CERTS=/opt/corp.pem"],
    )
    script = "wget -qO- http://ok.test; cat $SSL_CERT_FILE $NODE_EXTRA_CA_CERTS"
    printed = paddock.shell(script, *flags, "--allow", "http://ok.test", "--ca-file", net.ca)
    authority = Path(net.ca).read_text()
    assert (
        printed
        == f"ok.test HTTP/1.1\nthe system's roots\n{authority}the company's roots\n{authority}"
    )


def test_the_images_own_browser_is_found(paddock, image):
    def browser_of(*entries, **config):
        return paddock.shell("echo $PADDOCK_BROWSER", "-p", "browser", *image(*entries, **config))

    builds = [f"chromium-{revision}/chrome-linux64/chrome" for revision in (999, 1200)]
    named = {"Env": ["PLAYWRIGHT_BROWSERS_PATH=/ms-playwright"]}
    found = browser_of(*(file(f"ms-playwright/{build}") for build in builds), **named)
    assert found == f"/ms-playwright/{builds[1]}\n"
    cached = f"/root/.cache/ms-playwright/{builds[0]}"
    assert browser_of(file(cached)) == f"{cached}\n"
    packaged = [link("usr/bin/chromium", "/opt/c"), file("opt/c")]
    assert browser_of(*packaged) == "/usr/bin/chromium\n"


def test_what_an_image_lacks_is_named(paddock, image):
    assert "the image has no browser" in paddock.refusal("-p", "browser", *image())
    assert "add the package xvfb to the image" in paddock.refusal("--display", *image())
    task = ["-p", "agent", "--model=m", "--url=https://a.test", "--allow=a.test", "--task=t"]
    flags = image(file("usr/bin/chromium"), file("usr/bin/Xvfb"))
    assert "the image has no node" in paddock.run(*task, *flags, env={"OPENAI_API_KEY": "1234"}).err


def test_an_open_sandbox_runs_commands_and_takes_files(paddock, image, tmp_path):
    flags = image(User="app", Entrypoint=["false"], Env=["A=image"], WorkingDir="/home/app")
    box = paddock.open(*flags, "--workspace", tmp_path, "--out", paddock.home / "out")
    (tmp_path / "given").write_text("given\n")
    assert box.put(tmp_path / "given", "/home/app/").code == 0
    assert box.shell("id -un; echo $A; pwd; cat ~/given") == "app\nimage\n/workspace\ngiven\n"
    assert "not found in the image" in box.exec("python3").err
    assert box.close().code == 0


def test_an_open_sandbox_says_that_it_runs_no_entrypoint(paddock, image):
    opened = paddock.command("open", "--id=box", *image(), "--entrypoint", "false")
    assert "runs no entrypoint" in opened.err + paddock.command("close", "box").err


def test_a_check_runs_in_the_image_and_the_digest_is_recorded(paddock, layout, image):
    flags = image(file("bin/judge", '#!/bin/sh\ngrep -q good "$1"', 0o755), Entrypoint=["sh", "-c"])
    rules = paddock.profile(outputs=[{"match": "a", "check": ["judge"]}])
    run = [*rules, *flags, "--out", paddock.home / "out"]
    assert paddock.run(*run, "echo bad >/downloads/a").code == 122
    outcome = paddock.run(*run, "--id", "r", "echo good >/downloads/a")
    manifest = json.loads((paddock.home / "out/r/manifest.json").read_text())
    assert (
        outcome.result["image"]
        == manifest["image"]
        == {"name": flags[1], "digest": layout.digest()}
    )
    assert layout.digest() in paddock.command("inspect", "r").out


def test_the_digest_and_not_the_name_makes_two_runs_one_job(paddock, layout):
    def run(*layers, tag):
        return paddock.run("--id", "r", "--image", layout.add(*layers, tag=tag), "true")

    assert run(busybox(), tag="one").result["reason"] == "exited"
    assert run(busybox(), tag="two").result["reason"] == "already_done"
    moved = run(busybox(), PRIVATE, tag="one")
    assert moved.code == 125 and "image" in moved.result["detail"]


def test_an_image_needs_no_shell_and_may_have_a_hundred_layers(paddock, layout):
    alone = layer(file("cat", Path("/bin/busybox").read_bytes(), 0o755))
    steps = [layer(file("last", f"{number}\n"), file(f"n/{number}")) for number in range(99)]
    name = layout.add(alone, *steps, Cmd=["/cat", "/last", "/n/0"])
    assert paddock.output("--image", name) == "98\n"
    assert "the limit is 255" in paddock.refusal("--image", layout.add(*[alone] * 256))


@pytest.mark.parametrize("kind", ["docker-archive", "oci-archive"])
def test_an_archive_runs_and_is_read_again_once_it_has_changed(paddock, layout, kind):
    archive = paddock.home / "saved.tar"
    for text in ["first", "second"]:
        archive.unlink(missing_ok=True)
        skopeo("copy", layout.add(busybox(), Cmd=["echo", text]), f"{kind}:{archive}:app")
        archive.chmod(0o600)
        outcomes = [paddock.run("--image", f"{kind}:saved.tar", cwd=paddock.home) for _ in range(2)]
        assert [outcome.out for outcome in outcomes] == [f"{text}\n"] * 2
        assert ["pulling" in outcome.err for outcome in outcomes] == [True, False]
    other = {"docker-archive": "oci-archive", "oci-archive": "docker-archive"}[kind]
    assert f"try {kind}:" in paddock.refusal("--image", f"{other}:{archive}")
    archive.unlink()
    assert f"cannot open {archive}" in paddock.refusal("--image", f"{kind}:{archive}")
    assert paddock.output("--image", f"{kind}:{archive}", "--pull", "never") == "second\n"


@pytest.mark.parametrize("compression", ["zstd", None])
def test_a_layer_may_be_in_zstd_or_plain(paddock, layout, compression):
    assert paddock.output("--image", layout.add(busybox(), compression=compression), "echo") == "\n"


def test_check_warns_of_a_tag_and_shows_the_plan_of_a_stored_image(paddock, image):
    def check(name, *flags):
        return paddock.command("check", *flags, paddock.profile(image=name)[1])

    assert "docker.io/library/python:3.13 is not pinned" in check("python:3.13").out
    assert json.loads(check(f"python:3.13@sha256:{'0' * 64}", "--json").out)["warnings"] == []
    name = image()[1]
    assert "is not stored" in check(name, "--plan").err
    paddock.command("image", "pull", name)
    top, *_ = json.loads(check(name, "--plan", "--json").out)["plan"]["root"]
    assert (top["path"], top["kind"], top["writable"]) == ("/", "image", False)


@pytest.mark.parametrize(
    "name, words",
    [
        ("Python:3", "has capitals"),
        ("./saved.tar", "docker-archive:FILE"),
        ("docker-daemon:app:latest", "docker save"),
        ("app@sha256:abc", "64 hex digits"),
        ("oci:/absent", "cannot open /absent"),
    ],
)
def test_a_wrong_name_is_explained(paddock, name, words):
    assert words in paddock.refusal("--image", name)


def test_a_job_may_choose_only_an_image_that_its_base_lists(host, layout):
    judge = file("bin/judge", "#!/bin/sh\n", 0o755)
    fixed, listed, other = (
        layout.add(busybox(), layer(file("name", tag), *more), tag=tag)
        for tag, more in [("fixed", [judge]), ("listed", []), ("other", [])]
    )
    command = ["cp", "/name", "/downloads/a"]
    host.base(image=fixed, command=command)
    assert "base profile's to set" in host.job(image=listed).err
    outputs = [{"match": "a", "check": ["judge"]}]
    host.base(
        image=fixed, images=[listed, "a.test/app:*"], pull="never", command=command, outputs=outputs
    )
    assert host.run("root", f"paddock image pull {fixed} {listed} {other}").code == 0
    for job, name in [({}, "fixed"), ({"image": listed}, "listed")]:
        assert host.run("first", f"cat {host.job(**job).result['out_dir']}/a").out == name
    assert "does not list" in host.job(image=other).err
    assert "does not list" in host.job(image="a.test/apple:1").err
    assert "a.test/app:2 is not stored" in host.job(image="a.test/app:2").err
    assert "base profile's to set" in host.job(writable_root=True).err
