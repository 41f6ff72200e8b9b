"""--login."""

import json

import pytest

from harness import wait_until
from outside import SESSION, Cdp, open_browser, playwright
from test_agent import Agent, click

VISIT = """await page.goto("https://ok.test/store");
    return page.evaluate(() => [!!document.querySelector("#welcome"), localStorage.visits]);"""
NEW_CONTEXT = "const page = await browser.newPage();"
DEFAULT_CONTEXT = "const page = await browser.contexts()[0].newPage();"


def cookie(domain, name="sid", value=SESSION):
    flags = {"expires": -1, "httpOnly": True, "secure": True, "sameSite": "Lax"}
    return {"name": name, "value": value, "domain": domain, "path": "/", **flags}


def state(*cookies, origins=[]):
    return {"cookies": [*cookies], "origins": origins}


def visits(count, origin="https://ok.test"):
    return {"origin": origin, "localStorage": [{"name": "visits", "value": str(count)}]}


@pytest.fixture
def login(paddock):
    return paddock.home / "login.json"


def saved(login):
    return json.loads(login.read_text())


def test_a_login_lasts_from_one_sandbox_to_the_next_in_any_context(paddock, net, login, tmp_path):
    box = open_browser(paddock, net, "--login", login)
    playwright(box.cdp_url, f"{NEW_CONTEXT} await logIn(page)", tmp_path)
    assert "login" not in box.close().err
    assert saved(login) == state(cookie("ok.test"), origins=[visits(1)])
    assert login.stat().st_mode & 0o777 == 0o600
    box = open_browser(paddock, net, "--login", login)
    assert playwright(box.cdp_url, DEFAULT_CONTEXT + VISIT, tmp_path) == [True, "2"]
    assert playwright(box.cdp_url, NEW_CONTEXT + VISIT, tmp_path) == [True, "3"]
    tabs = "return browser.contexts()[0].pages().length"
    assert playwright(box.cdp_url, tabs, tmp_path) == 2
    paddock.command("stop", box.id)
    assert saved(login) == state(cookie("ok.test"), origins=[visits(3)])
    box = open_browser(paddock, net, "--login", login)
    playwright(
        box.cdp_url, f"{NEW_CONTEXT} await page.goto('https://ok.test/store/logout')", tmp_path
    )
    box.close()
    assert saved(login)["cookies"] == []
    box = open_browser(paddock, net)
    assert playwright(box.cdp_url, NEW_CONTEXT + VISIT, tmp_path) == [False, None]


def test_a_killed_run_keeps_what_the_browser_had_a_moment_before(paddock, net, login):
    box = open_browser(paddock, net, "--login", login)
    with Cdp(box.cdp_url) as cdp:
        cdp.call("Storage.setCookies", cookies=[cookie("ok.test"), cookie("evil.test")])
        wait_until(lambda: box.shell(f"echo {SESSION}") == "[REDACTED]\n")
        paddock.command("kill", box.id)
    assert saved(login) == state(cookie("ok.test")) and "without 1 entry" in box.wait().err


def test_a_payload_reads_and_writes_the_file_even_if_it_fails(paddock, login):
    login.write_text(json.dumps(state(cookie("ok.test"))))
    login.chmod(0o644)
    script = 'cat $PADDOCK_LOGIN; sed -i s/Lax/Strict/ "$PADDOCK_LOGIN"; exit 3'
    outcome = paddock.sh(script, "--login", login, "--allow=ok.test")
    assert outcome.code == 3 and json.loads(outcome.out)["cookies"][0]["value"] == "[REDACTED]"
    assert saved(login) == state({**cookie("ok.test"), "sameSite": "Strict"})
    assert SESSION not in paddock.records() and login.stat().st_mode & 0o777 == 0o600


def test_only_the_allowed_sites_state_goes_in_or_out(paddock, login):
    allowed = [cookie("a.ok.test"), cookie(".ok.test")]
    others = [cookie(name, value="of-another") for name in ["ok.test", "b.ok.test", ".evil.test"]]
    origins = [visits(1, "https://a.ok.test"), visits(2, "https://evil.test")]
    login.write_text(json.dumps(state(*allowed, *others, origins=origins)))
    outcome = paddock.sh("cat $PADDOCK_LOGIN", "--login", login, "--allow=a.ok.test", "--raw", "-q")
    assert json.loads(outcome.out) == saved(login) == state(*allowed, origins=origins[:1])
    assert "saved without 4 entries" in outcome.err


def test_locking_the_network_does_not_cost_the_login(paddock, login):
    login.write_text(json.dumps(state(cookie("ok.test"))))
    box = paddock.open("--login", login, "--allow=ok.test")
    paddock.command("network", box.id, "--off")
    assert box.close().code == 0 and saved(login) == state(cookie("ok.test"))


@pytest.mark.parametrize(
    "script", ["echo '{\"cook' >$L", "rm $L", "ln -sf /etc/passwd $L", "rm $L; mkfifo $L"]
)
def test_a_broken_file_inside_leaves_the_login_as_it_was(paddock, login, script):
    login.write_text(json.dumps(state(cookie("ok.test"))))
    outcome = paddock.sh(f"L=$PADDOCK_LOGIN; {script}", "--login", login, "--allow=ok.test", "-q")
    assert "was not saved" in outcome.err and saved(login) == state(cookie("ok.test"))


def test_the_file_is_locked_while_it_is_in_use(paddock, login):
    box = paddock.open("--login", login)
    assert "in use by another run" in paddock.refusal("--login", login)
    box.close()
    assert paddock.run("--login", login, "true").code == 0


def test_a_file_that_is_no_login_is_refused_and_untouched(paddock, login):
    for text in ['{"token": "kept-out-of-errors"}', "kept-out-of-errors", '{"cookies": [{}]}']:
        login.write_text(text)
        message = paddock.refusal("--login", login)
        assert str(login) in message and "kept-out" not in message and login.read_text() == text
    login.write_text(
        "\ufeff" + json.dumps(state(cookie("OK.test")), indent=1).replace("\n", "\r\n")
    )
    assert paddock.run("--login", login, "--allow=ok.test", "true").code == 0
    assert saved(login) == state(cookie("OK.test"))


def test_the_bundled_agent_loads_and_saves_it(paddock, net, login):
    login.write_text(json.dumps(state(cookie("ok.test"), origins=[visits(1)])))
    flags = ["--login", login, "--url", "https://ok.test/store"]
    assert Agent(paddock, net).run([[click(9)]], *flags).code == 0
    assert saved(login) == state(cookie("ok.test"), origins=[visits(2)])


def test_a_mistyped_site_does_not_empty_the_file(paddock, login):
    login.write_text(json.dumps(state(cookie("ok.test"))))
    outcome = paddock.sh("cat $PADDOCK_LOGIN", "--login", login, "--allow=ko.test")
    assert json.loads(outcome.out) == state() and "left as it was" in outcome.err
    assert saved(login) == state(cookie("ok.test"))


def test_a_cookie_that_the_browser_gets_is_hidden_in_later_commands(paddock, net, login, tmp_path):
    box = open_browser(paddock, net, "--login", login)
    assert box.shell(f"echo {SESSION}") == f"{SESSION}\n"
    playwright(box.cdp_url, f"{NEW_CONTEXT} await logIn(page)", tmp_path)
    wait_until(lambda: box.shell(f"echo {SESSION}") == "[REDACTED]\n", 10)
