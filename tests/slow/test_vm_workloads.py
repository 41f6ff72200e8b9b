"""Larger payloads, and each way in, with --isolation vm under emulation. See `make test-vm`."""

import os
import socket
import time

import paddock as sdk
from assistant import Assistant
from harness import BROWSER, IN_VM, KERNEL, PYTHON, VM_KEYWORDS, VM_PROFILE, wait_until
from outside import INVOICE, RECEIVED, SHOPPING, UPLOAD, open_browser, playwright
from test_console_screen import CANVAS

TIMEOUT_S = 900


def test_chromium_fetches_a_page_through_the_gate_with_its_own_sandbox_on(paddock, net):
    script = """for url in https://ok.test/ chrome://sandbox; do
                    $PADDOCK_BROWSER --headless --allow-chrome-scheme-url --dump-dom $url; done"""
    flags = [*IN_VM, *BROWSER, "--timeout=15m", "--allow=ok.test", "--ca-file", net.ca]
    outcome = paddock.start(*flags, "sh", "-ec", script).finish(timeout=TIMEOUT_S)
    assert outcome.code == 0 and "You are adequately sandboxed." in outcome.out, outcome.err[-2000:]
    assert outcome.result["browser_sandbox"] == "on" and net.seen("request")
    assert [site["host"] for site in outcome.result["network"]["allowed"]] == ["ok.test"]


def test_a_cdp_client_uploads_and_downloads(paddock, net, tmp_path, out):
    box = open_browser(paddock, net, *IN_VM, "--keep=*.pdf", "--out", out)
    (tmp_path / "my order.bin").write_bytes(UPLOAD)
    assert playwright(box.cdp_url, SHOPPING, tmp_path, timeout=TIMEOUT_S) == RECEIVED
    assert (tmp_path / "invoice.pdf").read_bytes() == INVOICE
    closed = box.close()
    assert (closed.code, closed.result["browser_sandbox"]) == (0, "on")
    assert (out / box.id / "invoice.pdf").read_bytes() == INVOICE


def test_the_console_and_the_camera_get_the_screen(paddock, watch, visit):
    box = paddock.open(*IN_VM, "--id=r", "--display", "--record=always")
    assert box.exec("openbox", flags=["-d"]).code == 0
    wait_until(lambda: box.exec("xdotool", "get_num_desktops").code == 0, 120)
    console = watch("r")
    tab = visit(console.url).see("Screen", "#stage")
    wait_until(lambda: not tab.text(".cover"), 120)
    tab.press("Take over")
    tab.see("you are in control").do(f"await {CANVAS}.click({{button: 'right'}})")
    wait_until(lambda: box.shell("xdotool getmouselocation").startswith("x:64"), 60)
    wait_until(lambda: console.request("/frame").status == 200, 120)
    assert box.close().result["recording"]["frames"]
    tab.see("the last", "#stage").close()
    # A script that waits for the console of one run gets its end.
    assert console.process.wait(60) == 0


def test_python_opens_a_machine(python_package):
    with sdk.open(**VM_KEYWORDS) as box:
        box.put(b"6", "/tmp/in")
        box.python("x = int(open('/tmp/in').read())")
        assert box.python("open('/tmp/out', 'w').write(str(x * 7))").value == "2"
        assert box.get("/tmp/out") == b"42"
    assert box.result.ok and box.result.fields["isolation"] == "vm"


def test_a_pooled_machine_reaches_nothing_until_it_is_taken(paddock, net, python_package, out):
    fetch = "import os; os.system('curl -sf https://ok.test/')"
    options = {"allow": "ok.test", "ca_file": net.ca, "keep": "a.txt", "out": out}
    with sdk.Pool(warm_up=fetch, **VM_KEYWORDS, **options) as pool:
        time.sleep(5)
        assert not net.lookups and not net.seen("request")
        for word in ["first-word", "second-word"]:
            with pool.take(secret_env={"WORD": word}) as box:
                assert box.python(fetch).value == "0" and not box.exec("ls /tmp/mark").ok
                script = (
                    "touch /tmp/mark; date >/downloads/a.txt; echo $WORD; cat /run/secrets/WORD"
                )
                assert box.exec(script, redact="none").stdout.decode().split() == [word, word]
                assert abs(float(box.exec("date +%s.%N").stdout) - time.time()) < 2
            assert box.result.ok and (box.result.out_dir / "a.txt").exists()
            pool.wait()


def test_a_pooled_machine_has_its_browser_up(net, python_package, tmp_path):
    options = {"cdp": True, "allow": "ok.test", "ca_file": net.ca, "warm_up_timeout": "10m"}
    (tmp_path / "my order.bin").write_bytes(UPLOAD)
    with sdk.Pool(**VM_KEYWORDS, **options) as pool, pool.take() as box:
        pool.close()
        assert playwright(box.cdp_url, SHOPPING, tmp_path, timeout=TIMEOUT_S) == RECEIVED


def test_an_assistant_runs_code_in_a_machine(paddock):
    assistant = Assistant(paddock.spawn("mcp", *IN_VM))
    release = assistant.call("run_code", code="uname -r", language="bash").strip()
    assert release.encode() in (KERNEL / "modules.cpio").read_bytes()


def test_a_jobs_own_check_runs_in_a_machine_too_and_a_job_cannot_opt_out(host):
    host.base(**VM_PROFILE, outputs=["*.txt"])
    differs = ["sh", "-c", f'test "$(uname -r)" != {os.uname().release}']
    rules = [{"match": "a.txt", "check": differs}]
    outcome = host.job(command=["sh", "-c", "echo a >/downloads/a.txt"], outputs=rules)
    assert (outcome.code, outcome.result["validation"]) == (0, "passed"), outcome
    assert host.job(command=["true"], isolation="container").result["reason"] == "error"


def test_the_time_limit_starts_with_the_command_and_the_guests_seconds_are_true(paddock):
    assert paddock.run(*IN_VM, "--cpus=0.3", "--timeout=3s", "true").code == 0
    running = paddock.start(*IN_VM, "sh", "-c", "date +%s.%N; sleep 30; date +%s.%N")
    lags = [float(running.line()) - time.time() for _ in range(2)]
    assert abs(lags[1] - lags[0]) < 0.5 and running.finish().code == 0


def test_the_payload_may_use_all_of_its_memory(paddock):
    fill = "x = b'1' * ({} << 20)"
    assert paddock.run(*IN_VM, "--memory=1g", PYTHON, "-c", fill.format(1000)).code == 0
    result = paddock.run(*IN_VM, "--memory=1g", PYTHON, "-c", fill.format(1030)).result
    assert (result["reason"], result["usage"]["memory_peak"]) == ("oom", 1 << 30)


def test_a_paused_machine_gives_only_its_downloads(paddock, tmp_path):
    box = paddock.open(*IN_VM)
    box.shell("echo a | tee /tmp/a /downloads/a")
    assert paddock.command("pause", box.id).code == 0
    assert "resume it first" in box.get("/tmp/a", tmp_path).err
    assert box.get("/downloads/a", tmp_path).code == paddock.command("resume", box.id).code == 0
    assert box.get("/tmp/a", tmp_path / "b").code == 0 and box.close().code == 0


def test_all_that_was_sent_before_the_exit_arrives(paddock):
    send = "import socket; socket.create_connection(('db.test', {})).sendall(bytes(20 << 20))"
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        flags = [f"--allow=tcp://db.test:{port}", "--resolve=db.test=127.0.0.1"]
        running = paddock.start(*IN_VM, *flags, PYTHON, "-c", send.format(port))
        server.settimeout(60)
        with server.accept()[0].makefile("rb") as stream:
            assert len(stream.read()) == 20 << 20
    assert running.finish().result["remarks"] == []


def test_a_kernel_that_lacks_its_drivers_is_named(paddock):
    refusal = paddock.refusal(*IN_VM, "--vm-kernel", KERNEL / "kernel")
    assert "did not boot" in refusal and "needs virtio-mmio" in refusal
