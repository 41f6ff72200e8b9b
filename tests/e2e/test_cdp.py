"""--cdp, with Chromium inside and Playwright outside. slow/test_outside.py has other clients."""

import json
import os
import re
import socket
import subprocess
import time
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import REPO, children_of, read_quietly, wait_until
from outside import IMPOSTOR, INCOMING, INVOICE, RECEIVED, SHOPPING, UPLOAD
from outside import Cdp, open_browser, playwright

AS_USER = {"SUDO_UID": "61001", "SUDO_GID": "61001"}


def test_playwright_logs_in_uploads_and_downloads_and_close_publishes(paddock, net, tmp_path, out):
    box = open_browser(paddock, net, "--keep=*.pdf", "--out", out)
    (tmp_path / "my order.bin").write_bytes(UPLOAD)
    assert playwright(box.cdp_url, SHOPPING, tmp_path) == RECEIVED
    assert (tmp_path / "invoice.pdf").read_bytes() == INVOICE
    closed = box.close()
    assert (closed.code, closed.result["browser_sandbox"]) == (0, "on")
    assert (out / box.id / "invoice.pdf").read_bytes() == INVOICE
    [event] = box.events("copy")
    assert (event["path"], event["size"]) == ("/downloads/invoice.pdf", len(INVOICE))
    assert urlsplit(box.cdp_url).path[1:] not in paddock.records()


def test_a_rejected_download_is_an_error_and_one_with_no_rule_is_delivered(paddock, net, tmp_path):
    box = open_browser(paddock, net, "--keep=*.pdf")
    script = """
        const page = await browser.contexts()[0].newPage();
        await logIn(page);
        await (await download(page, "#notes")).saveAs("notes.txt");
        return (await download(page, "#fake")).saveAs("receipt.pdf").catch(String);"""
    assert "canceled" in playwright(box.cdp_url, script, tmp_path)
    assert os.listdir(tmp_path) == ["notes.txt"] and (tmp_path / "notes.txt").stat().st_size == 64
    assert "a download was not delivered: the output rules reject receipt.pdf" in box.close().err


def test_only_the_token_gets_an_answer(paddock):
    box = paddock.open("--cdp")
    url = urlsplit(box.cdp_url)

    def answer(path, host="x"):
        with socket.create_connection((url.hostname, url.port)) as connection:
            connection.sendall(f"GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
            return connection.makefile("rb").read()

    idlers = [socket.create_connection((url.hostname, url.port)) for _ in range(300)]
    for path in ["/", "/json/version", "/json/list", url.path[:-1], f"{url.path}0/json/version"]:
        assert answer(path) == b""
    assert answer("/json/list", f"{url.path[2:]}0.localhost:{url.port}") == b""
    listed = answer("/json/list", f"{url.path[1:]}.localhost:{url.port}")
    assert b'"page"' in listed and b"ws://" not in listed
    assert b"404" in answer(f"{url.path}/json/new")
    version = json.load(urllib.request.urlopen(f"http://{url.netloc}{url.path}/json/version/"))
    assert version["webSocketDebuggerUrl"] == box.cdp_url and "Chrome" in version["Browser"]
    assert url.path[1:] not in box.shell("cat /proc/[0-9]*/cmdline /proc/self/environ")
    for idler in idlers:
        idler.close()


def test_a_client_can_reconnect_and_a_closed_browser_starts_again(paddock, tmp_path):
    box = paddock.open("--cdp")
    tab = "const [page] = browser.contexts()[0].pages();"
    playwright(box.cdp_url, f"{tab} await page.setContent('<title>kept</title>')", tmp_path)
    by_http = box.cdp_url.replace("ws:", "http:")
    assert playwright(by_http, f"{tab} return page.title()", tmp_path) == "kept"
    for end in [lambda cdp: cdp.call("Browser.close"), lambda _: box.sh("kill -9 -1")]:
        with Cdp(box.cdp_url) as cdp:
            end(cdp)
        with Cdp(box.cdp_url) as cdp:
            assert cdp.evaluate(cdp.new_page(), "6 * 7") == 42


def test_large_messages_pass_unchanged(paddock):
    with Cdp(paddock.open("--cdp").cdp_url) as cdp:
        text = 'é"\\' * 2_000_000
        assert cdp.evaluate(cdp.new_page(), json.dumps(text)) == text


def test_downloads_keep_their_names_and_overwrite_nothing(paddock, tmp_path):
    box = paddock.open("--cdp")
    (tmp_path / "report.txt").write_text("the user's")
    with Cdp(box.cdp_url) as cdp:
        page = cdp.new_page()
        cdp.call("Page.setDownloadBehavior", page, behavior="allow", downloadPath=str(tmp_path))
        for number in [1, 2]:
            cdp.save(page, "report.txt", f"text {number}")
            wait_until((tmp_path / f"report ({number}).txt").exists)
    texts = [path.read_text() for path in sorted(tmp_path.iterdir())]
    assert texts == ["text 1", "text 2", "the user's"]
    assert box.shell("ls /downloads") == "report (1).txt\nreport.txt\n"


def test_with_no_folder_a_download_lands_in_downloads(paddock):
    box = paddock.open("--cdp")
    with Cdp(box.cdp_url) as cdp:
        cdp.save(cdp.new_page(), "a.txt", "text")
        wait_until(lambda: box.sh("cat /downloads/a.txt").out == "text")


@pytest.mark.root_only("it is about the user who called sudo")
def test_the_hosts_files_are_used_with_the_openers_rights(paddock):
    paddock.home.chmod(0o711)
    mine, roots = paddock.home / "mine", paddock.home / "roots"
    mine.mkdir(), os.chown(mine, 61001, 61001)
    (mine / "a.txt").write_text("mine"), roots.write_text("root's"), roots.chmod(0o600)
    with Cdp(paddock.open("--cdp", env=AS_USER).cdp_url) as cdp:
        page = cdp.new_page()
        field = "self.field = Object.assign(document.createElement('input'), { type: 'file' })"
        handle = cdp.call("Runtime.evaluate", page, expression=field)["result"]["objectId"]

        def upload(path):
            return cdp.call("DOM.setFileInputFiles", page, objectId=handle, files=[str(path)])

        assert "Permission denied" in upload(roots)["message"]
        assert "No such file" in upload(mine / "none")["message"]
        assert (
            upload(mine / "a.txt") == {} and cdp.evaluate(page, "field.files[0].text()") == "mine"
        )
        for folder, state in [(paddock.home, "canceled"), (mine / "new", "completed")]:
            options = {"behavior": "allow", "downloadPath": str(folder), "eventsEnabled": True}
            cdp.call("Browser.setDownloadBehavior", **options)
            cdp.save(page, "b.txt", "text")
            event = cdp.event("Browser.downloadProgress", state=state)
    assert event["filePath"] == f"{mine}/new/b.txt"
    assert Path(event["filePath"]).stat().st_uid == 61001 and not (paddock.home / "b.txt").exists()


@pytest.mark.root_only("it is about the user who called sudo")
def test_the_relay_has_no_files_and_the_porter_no_capability(paddock):
    paddock.open("--cdp", env=AS_USER)
    front = paddock.json("ps")[0]["pid"]
    [porter], [monitor] = (children_of(front, f"paddock-{name}") for name in ["porter", "monitor"])
    [relay] = children_of(monitor, "paddock-relay")
    assert os.listdir(f"/proc/{relay}/root") == []
    assert "Seccomp:\t2" in read_quietly(f"/proc/{relay}/status")
    status = read_quietly(f"/proc/{porter}/status")
    assert "Uid:\t61001\t61001\t61001" in status and f"CapPrm:\t{'0' * 16}" in status
    assert sorted(os.listdir(f"/proc/{porter}/fd")) == [*"0123"]


def test_a_clients_commands_count_as_use(paddock):
    box = paddock.open("--cdp", "--idle=2s")
    with Cdp(box.cdp_url) as cdp:
        for _ in range(6):
            time.sleep(0.5)
            assert cdp.call("Browser.getVersion")["product"]
        assert box.wait().result["limits_hit"] == ["idle"]


def test_with_a_display_the_browser_has_a_window(paddock, tmp_path):
    box = paddock.open("--cdp", "--display")
    script = "await browser.contexts()[0].pages()[0].setContent('<title>On the screen</title>')"
    playwright(box.cdp_url, script, tmp_path)
    wait_until(lambda: box.sh("xdotool search --name 'On the screen'").code == 0)
    assert box.close().code == 0


def test_a_run_with_a_command_can_have_a_browser_too(paddock):
    run = paddock.start("--cdp", "sh", "-c", "read line")
    with Cdp(re.search(r"ws://\S+", run.process.stderr.readline())[0]) as cdp:
        assert cdp.evaluate(cdp.new_page(), "6 * 7") == 42
    assert run.finish("\n").code == 0


@pytest.mark.parametrize(
    "flags, words",
    [(["-p", "code"], "use -p browser"), (["--browser", "/bin/false"], "the browser exited")],
)
def test_open_fails_if_the_browser_cannot_start(paddock, flags, words):
    outcome = paddock.command("open", "--cdp", *flags)
    assert (outcome.code, outcome.out) == (125, "") and words in outcome.err


def test_a_table_is_downloaded_transformed_offline_and_published(paddock, net, tmp_path, out):
    """The whole pipeline from outside, with the cleaner and schema of examples/market-watch."""
    example = REPO / "examples/market-watch"
    rule = {"match": "prices.json", "required": True, "schema": str(example / "prices.schema.json")}

    def pipeline(kind):
        browser = open_browser(paddock, net)
        script = f"""
            const page = await browser.newPage();
            await page.goto("https://ok.test/market?kind={kind}");
            await (await download(page, "a")).saveAs("prices.csv");"""
        playwright(browser.cdp_url, script, tmp_path)
        browser.close()
        code = paddock.open(*paddock.profile(outputs=[rule]), "--id", kind, "--out", out)
        code.put(tmp_path / "prices.csv", "/tmp"), code.put(example / "clean.py", "/tmp")
        assert code.exec("curl", "-sm5", "https://ok.test").code != 0
        code.shell(
            "python3 /tmp/clean.py /tmp/prices.csv /downloads/prices.json; echo >/downloads/x"
        )
        return code.close().code

    assert (pipeline("negative"), pipeline("messy")) == (122, 0)
    published = subprocess.check_output(["find", ".", "-type", "f"], cwd=out, text=True).split()
    assert sorted(published) == ["./messy/manifest.json", "./messy/prices.json"]
    assert "1234.5" in (out / "messy/prices.json").read_text()


def test_a_download_that_does_not_fit_names_the_limit(paddock, tmp_path):
    box = paddock.open("--cdp", "--max-download=1m")
    with Cdp(box.cdp_url) as cdp:
        folder = {"behavior": "allow", "downloadPath": str(tmp_path), "eventsEnabled": True}
        cdp.call("Browser.setDownloadBehavior", **folder)
        cdp.save(cdp.new_page(), "large.txt", "x" * 3_000_000)
        assert cdp.event("Browser.downloadProgress", state="canceled")
    assert "--max-download" in box.close().err and not os.listdir(tmp_path)


@pytest.mark.parametrize("is_lost", [False, True])
def test_the_relay_says_what_is_lost_with_its_own_connections(paddock, tmp_path, is_lost):
    box = paddock.open(*IMPOSTOR, "--login", paddock.home / "login.json")
    box.shell(f"echo text | install -D /dev/stdin {INCOMING}")
    with Cdp(box.cdp_url) as cdp:
        if is_lost:
            cdp.call("Impostor.garble")
        state = cdp.finish_download(tmp_path, "a.txt")["state"]
    said = box.close().err
    assert (state, os.listdir(tmp_path)) == (
        ("canceled", []) if is_lost else ("completed", ["a.txt"])
    )
    assert ("a download was not delivered" in said) == is_lost
    assert ("changes to the login are not saved" in said) == is_lost
