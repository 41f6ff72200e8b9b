"""--record, its replay and export, and the key `debug`."""

import io
import os
import re
import signal
import subprocess
import tarfile

import pytest
from PIL import Image

from assistant import Assistant
from harness import BROWSER, PYTHON, REPO, children_of, monitor_of, wait_until
from harness import PAYLOADS, SANITIZED, SanitizerReports, leased_processes, read_quietly
from outside import open_browser, playwright
from test_agent import PLAIN, Agent, click, typing
from viewer import Console, name_colour

COLOURS = ["node", "/app/colours.js"]
IMAGE = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff\xe0..JFIF|iVBORw0KGgo|/9j/4AAQ", re.S)
# It takes the bundled agent's place, and sends the camera the lines that its arguments make.
FEED = """import base64, socket, sys
def frame(size, fill=b"x"):
    return b"frame " + base64.b64encode(b"\\x89PNG\\r\\n\\x1a\\n" + fill * size) + b"\\n"
camera = socket.create_server(("127.0.0.1", 29223)).accept()[0]
camera.sendall(eval(sys.argv[1]))
camera.shutdown(socket.SHUT_WR), camera.recv(1)
print("ready", flush=True)
sys.exit(int(input()))"""


def colours(archive):
    """At the middle of each frame, with repeats left out."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as frames:
        images = [Image.open(frames.extractfile(member)).convert("RGB") for member in frames]
    names = [name_colour(one.getpixel((one.width // 2, one.height // 2))) for one in images]
    return [name for name, before in zip(names, [None, *names]) if name != before]


def frames_of(paddock, run_id="r"):
    return (paddock.state / "runs" / run_id / "frames.tar").read_bytes()


def images_in(folder):
    return [
        path.name
        for path in folder.rglob("*")
        if path.is_file() and IMAGE.search(path.read_bytes())
    ]


def feed(paddock, lines, *flags, **options):
    task = ["-p", "agent", "--model=m", "--task=t", "--url=https://ok.test/", "--allow=ok.test"]
    words = [*task, "--id=r", "--again", *flags, PYTHON, "-c", FEED, lines]
    return paddock.start(*words, env={"OPENAI_API_KEY": "a-test-key"}, **options).ready()


@pytest.fixture
def key(paddock):
    """The file of a private key, and its public key."""
    subprocess.run(["age-keygen", "-o", paddock.home / "key"], check=True, capture_output=True)
    public = subprocess.check_output(["age-keygen", "-y", paddock.home / "key"], text=True)
    return paddock.home / "key", public.strip()


@pytest.mark.also_rootless
def test_the_screen_is_replayed_along_the_timeline_and_exported(paddock, net, watch, visit):
    flags = [*BROWSER, "--id=r", "--display", "--record=failure", "--allow=ok.test"]
    outcome = paddock.run(*flags, *COLOURS, "https://evil.test/")
    assert outcome.code == 1 and colours(frames_of(paddock))[-2:] == ["red", "green"]
    count = outcome.result["recording"]["frames"]
    assert f"kept {count} frames" in outcome.err and count < 8
    assert (paddock.state / "runs/r/frames.tar").stat().st_mode & 0o777 == 0o600

    tab = visit(watch("r").url).see(f"Frame {count} of {count}, the last", "#stage")
    wait_until(lambda: tab.colour(".shot") == "green")
    timeline = tab.text("#timeline")
    assert timeline.index(f"Frame {count}") < timeline.index("Blocked evil.test")
    tab.check_layout("replay", "#ending h2")
    tab.press("Previous frame")
    wait_until(lambda: tab.colour(".shot") == "red")
    tab.do("await page.getByText('Blocked evil.test:').click()")
    wait_until(lambda: tab.colour(".shot") == "green")
    tab.press("Play")
    tab.see("Frame 1 of", "#stage").see("the last", "#stage")

    page = paddock.home / "ticket.html"
    assert paddock.command("inspect", "--export", page, "r").code == 0
    assert page.stat().st_mode & 0o777 == 0o600 and "<script" not in page.read_text()
    tab = visit(page.as_uri()).see("The command failed, with exit status 1.")
    assert "--allow evil.test" in tab.text(".hosts") and "TypeError" in tab.text("pre")
    assert tab.colour("img") == "green" and tab.evaluate("document.images.length") == count + 1
    tab.check_layout("export", "h1")
    assert paddock.command("gc", "--older-than=0").code == 0 and not images_in(paddock.state)


def test_a_browser_with_no_screen_is_recorded_through_devtools(paddock):
    outcome = paddock.run(*BROWSER, "--id=r", "--record=always", *COLOURS)
    assert outcome.code == 0 and colours(frames_of(paddock))[-2:] == ["red", "green"]
    unseen = paddock.run("-q", "-p", "browser", "--record=always", "true")
    assert "no frame was recorded" in unseen.err and "$PADDOCK_RECORD_PORT" in unseen.err


def test_a_cdp_clients_pages_are_recorded_and_shown_live(paddock, net, tmp_path, watch, visit):
    box = open_browser(paddock, net, "--id=r", "--record=always")
    script = """
        const page = await browser.contexts()[0].newPage();
        await page.goto("https://ok.test/page?token=hidden");
        await page.evaluate(async () => {
            for (let step = 0; step < 90; step++, await new Promise(requestAnimationFrame))
                document.body.style.background = `rgb(${160 + step}, 0, 0)`;
            document.body.style.background = "blue";
        });"""
    playwright(box.cdp_url, f"{script} return 1", tmp_path)
    tab = visit(watch("r").url).see("Browser: show https://ok.test/page", "#timeline")
    wait_until(lambda: tab.colour(".shot") == "blue")
    tab.check_layout("newest", "#stop")
    assert not images_in(paddock.state)
    assert box.close().result["recording"]["frames"] < 20 and "hidden" not in str(
        box.events("action")
    )
    assert colours(frames_of(paddock))[-2:] == ["red", "blue"]


def test_the_page_on_which_a_client_fails_at_once_is_the_last_frame(paddock, net, tmp_path):
    box = open_browser(paddock, net, "--id=r", "--record=failure")
    script = """
        const page = await browser.newPage();
        await page.goto("https://ok.test/page");
        await page.setContent("<body bgcolor=red>Error");
        await page.close();
        return 1"""
    playwright(box.cdp_url, script, tmp_path)
    paddock.command("stop", "r")
    assert colours(frames_of(paddock))[-1] == "red"


def test_a_last_frame_that_is_out_of_date_is_called_so(paddock):
    feed(paddock, "frame(9) + b'\\n' * 9 + b'action click\\n'", "--record=always").finish("0\n")
    assert "After the last frame came: click" in paddock.command("inspect", "--export=-", "r").out


def test_an_assistants_calls_and_pages_are_recorded(paddock, net):
    flags = ["--ca-file", net.ca, "--allow=ok.test", "--record=always"]
    assistant = Assistant(paddock.spawn("mcp", *flags))
    assistant.call("browser_navigate", url="https://ok.test/page?token=hidden")
    paint = "() => new Promise((done) => setTimeout(done, 700, document.body.bgColor = 'blue'))"
    assistant.call("browser_evaluate", function=paint)
    assert assistant.call("run_code", code="print(6 * 7)").strip() == "42"
    assistant.finish()
    [name] = [path.parent.name for path in paddock.state.glob("runs/*/frames.tar")]
    assert "browser" in name and colours(frames_of(paddock, name))[-1] == "blue"
    actions = [event["text"] for event in paddock.events(name, "action")]
    assert {"browser_navigate https://ok.test/page", "browser_evaluate"} <= {*actions}


def test_the_agents_frames_have_its_masks(paddock, net):
    whole = {"x": 600, "y": 300, "width": 100, "height": 100}
    steps = [[click(PLAIN), typing("private words")], "Done"]
    outcome = Agent(paddock, net).run(steps, "--record=always", masks=[whole])
    assert outcome.result["recording"]["frames"] == 2 and colours(frames_of(paddock)) == ["black"]
    actions = [event["text"] for event in paddock.events("r", "action")]
    assert actions == ["navigate to https://ok.test/stage", "click at 20, 20", "type 13 characters"]


def test_frames_reach_the_disk_only_when_they_are_wanted(paddock):
    running = feed(paddock, "frame(9)", "--record=failure")
    assert running.part("camera") and not images_in(paddock.state)
    assert running.finish("0\n").result["recording"] == {"file": "", "frames": 0, "dropped": 0}
    assert not [*paddock.state.rglob("frames*")]
    running = feed(paddock, "frame(9)", "--record=failure")
    paddock.command("kill", "r")
    assert running.finish().result["recording"]["frames"] == 1
    assert images_in(paddock.state) == ["frames.tar"]
    running = feed(paddock, "frame(9)", "--record=always")
    running.process.kill(), running.process.wait()
    wait_until(lambda: paddock.command("gc").code == 0 and not paddock.left_behind())
    assert not (paddock.state / "runs/r/frames.tar").exists()
    assert "were lost with it" in paddock.command("inspect", "--export=-", "r").out
    assert "Frame 1" in paddock.command("inspect", "--export=-", "--attempt=2", "r").out


def test_with_recording_off_the_agent_leaves_no_frame(paddock, net):
    steps = [[{"type": "navigate", "url": "http://evil.test:8080/"}], "Done"]
    outcome = Agent(paddock, net).run(steps, verify={"text": "absent"})
    assert outcome.code == 1 and "recording" not in outcome.result
    assert not images_in(paddock.home) and not paddock.events("r", "action")
    page = paddock.command("inspect", "--export=-", "r").out
    assert "--allow http://evil.test:8080" in page and "Task: Look around" in page


def test_the_newest_frames_are_kept_within_the_size_and_each_loss_is_told(paddock):
    frames = 'b"".join(frame(300000, bytes([n])) for n in range(9))'
    lines = f'{frames} + frame(5 << 20) + b"frame <svg>\\naction <b>\\x1b sk-abcd1234efgh\\n"'
    outcome = feed(paddock, lines, "-q", "--record=always", "--record-size=1m").finish("0\n")
    assert outcome.result["recording"] == {"file": "frames.tar", "frames": 3, "dropped": 8}
    assert (
        "oldest 6 frames were dropped" in outcome.err and "2 frames were too large" in outcome.err
    )
    with tarfile.open(paddock.state / "runs/r/frames.tar") as archive:
        assert [archive.extractfile(member).read()[-1] for member in archive] == [6, 7, 8]
    page = paddock.command("inspect", "--export=-", "r").out
    assert "Browser: &lt;b&gt;\\x1b [REDACTED]" in page and "<b>" not in page
    os.truncate(paddock.state / "runs/r/frames.tar", 400000)
    assert "frames.tar is damaged" in paddock.command("inspect", "--export=-", "r").err


@pytest.mark.also_rootless
def test_encrypted_frames_are_never_on_disk_in_clear(paddock, key, watch, visit):
    private, public = key
    picture = "b'frame ' + base64.b64encode(open('/shot', 'rb').read()) + b'\\n'"
    flags = ["--record=always", f"--record-to={public}", "--mount", f"{REPO}/docs/watch.png:/shot"]
    running = feed(paddock, picture, *flags)
    console = watch("r")
    assert console.request("/frame").status == 409 and not images_in(paddock.home)
    assert running.finish("0\n").result["recording"]["file"] == "frames.tar.age"
    assert not images_in(paddock.home)
    decrypt = ["age", "-d", "-i", private, paddock.state / "runs/r/frames.tar.age"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(decrypt))) as archive:
        assert archive.extractfile(archive.next()).read() == (REPO / "docs/watch.png").read_bytes()

    visit(console.url).see("1 encrypted frame. Give --identity", "#stage")
    without = paddock.command("inspect", "--export=-", "r")
    assert without.code == 0 and "no frames" in without.err and "<img" not in without.out
    private.write_bytes(b"\xef\xbb\xbf" + private.read_bytes().replace(b"\n", b"\r\n"))
    tab = visit(watch("--identity", private, "r").url).see("Frame 1 of 1")
    wait_until(lambda: tab.colour(".shot"))
    assert "<img" in paddock.command("inspect", "--export=-", "--identity", private, "r").out
    private.write_bytes(subprocess.check_output("age-keygen", stderr=subprocess.DEVNULL))
    wrong = paddock.command("inspect", "--export=-", "--identity", private, "r")
    assert (wrong.code, wrong.out) == (125, "") and "does not open the frames" in wrong.err
    assert not images_in(paddock.home)


def test_what_cannot_be_recorded_is_refused(paddock, key):
    private, public = key
    secret = private.read_text().split()[-1]
    assert "needs something to record" in paddock.refusal("--record=always")
    flags = ["--display", "--record=failure"]
    assert "malformed recipient" in paddock.refusal(*flags, f"--record-to={public[:-1]}")
    refusal = paddock.refusal(*flags, f"--record-to={secret}")
    assert "not a file or a private key" in refusal and secret not in refusal
    assert "has no effect" in paddock.run(f"--record-to={public}", "true").err
    running = paddock.start("--id=r", *flags, "sh", "-c", "echo ready; read x").ready()
    assert "under way" in paddock.command("inspect", "--export=-", "r").err
    wait_until(lambda: len(children_of(monitor_of(running.process.pid), "paddock-camera")))
    os.kill(running.part("camera"), signal.SIGKILL)
    assert "the camera" in running.finish().result["detail"]


@pytest.mark.sanitized
@pytest.mark.root_only("it runs the sanitized build")
def test_the_camera_withstands_a_false_x_server(paddock):
    paddock.program = SANITIZED / "paddock"
    reports = SanitizerReports(SANITIZED)
    flags = [*PAYLOADS, "--id=r", "--display", "--record=always"]
    outcome = paddock.run(*flags, PYTHON, "/app/false_screen.py")
    assert (outcome.code, outcome.out, reports.read()) == (0, "served\n", "")
    assert colours(frames_of(paddock)) == ["blue"]


def test_a_flood_of_frames_stays_within_the_size_and_can_be_killed(paddock):
    flood = "[camera.sendall(frame(1 << 20, bytes([n]))) for n in range(200)] and b''"
    running = feed(paddock, flood, "--record=always", "--record-size=4m")
    status = read_quietly(f"/proc/{running.process.pid}/status")
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 32 << 10
    camera = read_quietly(f"/proc/{running.part('camera')}/status")
    assert "CapBnd:\t0000000000000000" in camera and "Seccomp:\t2" in camera
    assert running.part("camera") in leased_processes()
    paddock.command("kill", "r")
    assert running.finish().result["recording"] == {
        "file": "frames.tar",
        "frames": 3,
        "dropped": 197,
    }


def test_debug_is_a_profile_key(paddock, out):
    script = "echo t >/debug/trace; exit 1"
    named = paddock.sh(script, "--id=r", *paddock.profile(debug="traces"))
    assert (paddock.home / "traces/r/debug/trace").exists() and named.code == 1
    assert paddock.events("r", "start")[0]["profile"]["limits"]["grace"] == 15
    paddock.sh(script, "--id=s", "--out", out, *paddock.profile(debug=True, limits={"grace": 1}))
    assert (out / "s+debug/debug/trace").exists()
    assert paddock.events("s", "start")[0]["profile"]["limits"]["grace"] == 1
    assert "needs --out" in paddock.refusal(*paddock.profile(debug=True))


def test_a_submitter_finds_why_a_job_failed_from_the_console_alone(host, net, visit):
    mounts = [f"{REPO}/tests/payloads:/app", f"{REPO}/node_modules:/node_modules"]
    network = {"allow": ["ok.test", "other.test"]}
    host.base(extends="browser", mounts=mounts, network=network, record="failure", debug=True)
    command = ["sh", "-c", f"echo t >/debug/trace; exec {' '.join(COLOURS)} https://other.test/"]
    failed = host.job(id="nightly", command=command, network={"allow": ["ok.test"]})
    assert failed.code == 1 and host.job(id="next", command=["true"]).result["debug_dir"] == ""

    console = Console(host.spawn("first", "exec sudo -n paddock own watch"))
    tab = visit(console.url).see("nightly", "#recent")
    tab.do("await page.getByRole('link', {name: 'nightly'}).click()")
    ending = tab.see("failed, with exit status 1", "#ending").text("#ending")
    assert "--allow other.test" in ending and "network.allow in the job" in ending
    wait_until(lambda: tab.colour(".shot") == "green")
    tab.check_layout("job", "#ending h2")
    console.process.terminate(), console.process.wait()

    trace = f"cat {failed.result['debug_dir']}/debug/trace"
    assert failed.result["debug_dir"] == "/var/spool/paddock/61001/nightly+debug"
    assert host.run("first", trace).out == "t\n" and host.run("second", trace).code == 1
    export = "sudo -n paddock own inspect nightly --export"
    assert "<img" in host.run("first", f"{export} -").out
    assert "no run nightly" in host.run("second", f"{export} -").err
    assert "Permission denied" in host.run("first", f"{export} /etc/page.html").err
    assert "Permission denied" in host.run("first", f"{export} - --identity /etc/shadow").err
    host.run("root", "install -d -o first /var/spool/own")
    written = host.run(
        "first", f"{export} /var/spool/own/page; stat -c '%U %a' /var/spool/own/page"
    )
    assert written.out == "first 600\n"
