"""Large programs that others wrote, inside a sandbox: `make test-clients`."""

import subprocess

import pytest

from harness import PYTHON

RULED = {"host": "ok.test", "requests": ["allow GET /*"]}
SIZES = """class Sizes { public static void main(String[] words) {
    var system = java.lang.management.ManagementFactory.getPlatformMXBean(
        com.sun.management.OperatingSystemMXBean.class);
    system.getCpuLoad();
    var live = new byte[400][];
    for (int i = 0; i < 20000; i++) live[i % 400] = new byte[200_000];
    int processors = Runtime.getRuntime().availableProcessors();
    System.out.println(processors + " " + system.getTotalMemorySize());
} }"""
FETCH = """class Fetch { public static void main(String[] words) throws Exception {
    java.net.URI.create("https://ok.test/").toURL().openStream().transferTo(System.out);
} }"""
GRPC_SERVER = """
import concurrent.futures, grpc, sys
server = grpc.server(concurrent.futures.ThreadPoolExecutor(1))
echo = {"Say": grpc.unary_unary_rpc_method_handler(lambda message, _: message)}
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Echo", echo)])
pair = [open(name, "rb").read() for name in ["site.key", "site.pem"]]
server.add_secure_port("127.0.0.1:50051", grpc.ssl_server_credentials([pair]))
server.start(), print(flush=True), sys.stdin.read()
"""
GRPC_CLIENT = """
import grpc
channel = grpc.secure_channel("pinned.test:50051", grpc.ssl_channel_credentials())
print(channel.unary_unary("/Echo/Say")(b"echoed", timeout=20).decode())
"""
SELENIUM = """
import os, time
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
options = webdriver.ChromeOptions()
options.add_argument("--headless=new")
driver = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)
driver.get("http://ok.test/")
driver.execute_script("Object.assign(document.createElement('a'), arguments[0]).click()",
                      {"href": "data:text/plain,saved", "download": "note.txt"})
while not os.path.exists(os.path.expanduser("~/Downloads/note.txt")):
    time.sleep(0.1)
driver.quit()
"""
SHOT = "timeout 60 firefox-esr --headless --screenshot /tmp/page.png"


def java(paddock, folder, source, *flags):
    (folder / "Main.java").write_text(source)
    return paddock.run("--mount", folder, *flags, "java", folder / "Main.java")


def test_java_sizes_itself_by_the_run(paddock, tmp_path):
    outcome = java(paddock, tmp_path, SIZES, "--cpus=1", "--memory=512m")
    assert outcome.out.split() == ["1", str(512 << 20)], outcome.err


@pytest.mark.parametrize("rule", ["ok.test", RULED])
def test_java_trusts_the_runs_authorities_and_no_other(paddock, net, tmp_path, rule):
    flags = paddock.profile(network={"allow": [rule]})
    assert java(paddock, tmp_path, FETCH, *flags).code and not net.seen("request")
    outcome = java(paddock, tmp_path, FETCH, *flags, "--ca-file", net.ca)
    assert outcome.code == 0 and net.seen("request"), outcome.err


def test_javas_own_roots_stay(paddock, net):
    def count(*flags):
        return paddock.shell("keytool -list -cacerts -storepass changeit | grep -c Entry", *flags)

    assert int(count("--ca-file", net.ca)) == int(count()) + 1


def test_grpc_trusts_ca_file(paddock, net):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([PYTHON, "-c", GRPC_SERVER], cwd=net.folder, **pipes) as server:
        server.stdout.readline()
        flags = [
            "--allow=pinned.test:50051",
            "--resolve=pinned.test=127.0.0.1",
            "--ca-file",
            net.ca,
        ]
        assert paddock.python(GRPC_CLIENT, *flags) == "echoed\n"


@pytest.mark.parametrize("rule", ["ok.test", RULED])
def test_firefox_trusts_the_run_and_keeps_its_sandbox(paddock, net, rule):
    flags = paddock.profile(extends="browser", network={"allow": [rule], "ca_file": net.ca})
    outcome = paddock.sh(f"{SHOT} https://ok.test/page; test -s /tmp/page.png", *flags, "--explain")
    assert (outcome.code, outcome.result["browser_sandbox"]) == (0, "on"), outcome.err
    assert "/page" in [seen["url"] for seen in net.seen("request")]
    assert not [word for word in ["EPERM)", "call clone ", "call unshare"] if word in outcome.err]


def test_firefox_without_its_sandbox_is_named_with_the_remedy(paddock):
    outcome = paddock.run("firefox-esr", "--version")
    assert outcome.result["browser_sandbox"] == "off" and "--seccomp browser" in outcome.err
    assert (
        paddock.run("--seccomp=browser", "firefox-esr", "--version").result["browser_sandbox"]
        == "on"
    )


def test_seleniums_download_is_published(paddock, net, tmp_path):
    flags = ["-pbrowser", "--id=r", "--timeout=90", "--allow=http://ok.test", "--keep=note.txt"]
    paddock.python(SELENIUM, *flags, "--out", tmp_path)
    assert (tmp_path / "r/note.txt").read_text() == "saved"
