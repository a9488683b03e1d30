import os
import select
from base64 import b64encode

import pytest

from tests.postconditions.support import python, result_of, serving, status_of


def fetch(folder, url, **keys):
    return result_of(folder, {"type": "http", "url": url, "status": 200, **keys}, "--allow-network")


@pytest.mark.parametrize("trick", ["drip_body", "drip_headers"])
def test_the_timeout_covers_the_whole_answer(tmp_path, server, trick):
    result = fetch(tmp_path, f"{server.url}?trick={trick}", timeout_seconds=0.2)
    assert (result["status"], result["summary"]) == ("FAIL", "the request failed: timed out after 0.2 s")


@pytest.mark.parametrize(
    ("query", "status"),
    [
        (f"body=x&times={2**20}", "PASS"),
        (f"body=x&times={2**20 + 1}", "UNKNOWN"),
        ("trick=flood", "UNKNOWN"),
        ("trick=cut_short", "FAIL"),
        ("to=self", "FAIL"),
        ("body=é and a space", "PASS"),
    ],
)
def test_odd_answers(tmp_path, server, query, status):
    assert fetch(tmp_path, f"{server.url}?{query}", timeout_seconds=1e300)["status"] == status


@pytest.mark.parametrize(("field", "status"), [("fine", "PASS"), ("broken", "UNKNOWN")])
def test_nan_in_a_body_spoils_only_its_own_field(tmp_path, server, field, status):
    url = server.url + '?body={"fine": 1, "broken": NaN}'
    assert fetch(tmp_path, url, json_field=field, operator="ne", value=0)["status"] == status


def test_credentials_go_only_to_their_own_server(tmp_path, server):
    with serving() as other:
        url = f"http://me:p%40ss@127.0.0.1:{server.port}/?to={other.url}"
        assert fetch(tmp_path, url)["status"] == "PASS"
    assert server.requests[0][1] == f"Basic {b64encode(b'me:p@ss').decode()}"
    assert other.requests == [("/", None)]


def test_a_proxy_in_the_environment_is_not_used(tmp_path, server, monkeypatch):
    with serving() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert fetch(tmp_path, server.url)["status"] == "PASS"
    assert (len(server.requests), proxy.requests) == (1, [])


def test_https_is_not_spoken_in_the_clear(tmp_path, server):
    assert fetch(tmp_path, server.url.replace("http", "https"))["status"] == "FAIL"
    assert server.requests == []


@pytest.mark.parametrize("reachable", [True, False])
def test_tcp(tmp_path, server, closed_port, reachable):
    for port, is_open in ((server.port, True), (closed_port, False)):
        check = {"type": "tcp", "host": "127.0.0.1", "port": port, "reachable": reachable}
        assert status_of(tmp_path, check, "--allow-network") == ("PASS" if is_open == reachable else "FAIL")


def shell(script, **keys):
    return {"type": "command", "argv": ["sh", "-c", script], "exit_code": 0, **keys}


@pytest.mark.parametrize(
    ("check", "status"),
    [
        (shell("head -c 65536 /dev/zero; head -c 65536 /dev/zero >&2"), "PASS"),
        (shell("head -c 65537 /dev/zero >&2"), "UNKNOWN"),
        (shell("head -c 20000000 /dev/zero"), "UNKNOWN"),
        (shell("yes", timeout_seconds=0.1), "FAIL"),
        (shell("exec >&- 2>&-; sleep 600", timeout_seconds=0.1), "FAIL"),
        (shell("kill -9 $$", exit_code=-9), "PASS"),
        (shell("printf 'ok\\377'", stdout_contains="ok"), "PASS"),
        (shell("nul\0"), "UNKNOWN"),
    ],
)
def test_odd_commands(tmp_path, check, status):
    assert status_of(tmp_path, check, "--allow-command") == status


@pytest.mark.parametrize(("ending", "seconds", "status"), [("", 60, "PASS"), ("wait", 1, "FAIL")])
def test_no_child_is_waited_for_or_left_behind(tmp_path, ending, seconds, status):
    os.mkfifo(tmp_path / "held")
    with open(os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as held:
        check = shell(f"exec 3>held; sleep 600 & {ending}", timeout_seconds=seconds)
        assert status_of(tmp_path, check, "--allow-command") == status
        assert select.select([held], [], [], 30)[0]
        assert held.read() == b"", "the pipe ends only when the child that holds it is dead"


def test_only_path_and_home_are_passed(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    check = python("import os; print('TOKEN' in os.environ, 'PATH' in os.environ)", stdout_contains="False True")
    assert status_of(tmp_path, check, "--allow-command") == "PASS"
