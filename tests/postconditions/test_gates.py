"""Without its flag no check opens a socket, runs a command or reads outside the root. Secrets are never kept."""

import json
import subprocess
import sys
from base64 import b64encode

import pytest

import elsewhen as ew
from tests.postconditions.support import GATES, column, field, file, python, result_of, run, status_of, write_spec

# An audit hook cannot be removed, so it gets an interpreter of its own.
AUDITED = """
import json, os, sys
from elsewhen.cli.main import main

acts = set()

def note(event, arguments):
    if event.startswith(("socket.", "subprocess.", "os.exec", "os.fork", "os.posix_spawn", "os.system")):
        acts.add(event.partition(".")[0])
    elif event == "open" and os.path.basename(os.path.realpath(str(arguments[0]))) == "private":
        acts.add("read")

sys.addaudithook(note)
main(sys.argv[1:])
print(json.dumps(sorted(acts)), file=sys.stderr)
"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A root with several ways out of it, all of which lead to a private file in its sibling."""
    root, sibling = tmp_path / "root", tmp_path / "root-sibling"
    root.mkdir()
    sibling.mkdir()
    (sibling / "private").write_text('{"v": 1}')
    (root / "file-link").symlink_to(sibling / "private")
    (root / "folder-link").symlink_to(sibling)
    (root / "loop").symlink_to("loop")
    monkeypatch.setenv("HOME", str(sibling))
    return root


def ways_out(root):
    private = str(root.with_name("root-sibling") / "private")
    return [private, "../root-sibling/private", "file-link", "folder-link/private", "~/private"]


@pytest.mark.parametrize(
    ("flags", "acts"),
    [
        ([], []),
        (["--allow-network"], ["socket"]),
        (["--allow-command"], ["subprocess"]),
        (["--allow-outside-root"], ["read"]),
    ],
)
def test_each_flag_opens_its_own_gate_and_no_other(root, server, flags, acts):
    checks = [
        {"type": "http", "url": server.url, "status": 200},
        {"type": "tcp", "host": "127.0.0.1", "port": server.port},
        python("pass", exit_code=0),
    ]
    for path in [*ways_out(root), "loop/../folder-link/private"]:
        checks += [file(path=path, contains="v"), field("eq", 1, path=path), column("eq", 1, path=path)]
    words = [sys.executable, "-c", AUDITED, "verify", write_spec(root, *checks), "--json", *flags]
    done = subprocess.run(words, capture_output=True, text=True, timeout=60)
    assert json.loads(done.stderr) == acts
    statuses = {result["status"] for result in json.loads(done.stdout)["results"]}
    assert statuses == ({"PASS", "UNKNOWN"} if flags else {"UNKNOWN"})


def test_not_even_existence_shows_through_the_root(root):
    (root / "dangling").symlink_to("../absent")
    for path in [*ways_out(root), "dangling"]:
        for check in (file(path=path, exists=False), {"type": "events", "path": path, "operator": "eq", "value": 0}):
            assert "--allow-outside-root" in result_of(root, check)["error"]


def test_a_command_cannot_start_outside_the_root(root):
    check = python("open('ran', 'w')", exit_code=0, cwd="folder-link")
    assert status_of(root, check, "--allow-command") == "UNKNOWN"
    assert not (root / "folder-link" / "ran").exists()
    assert status_of(root, check, "--allow-command", "--allow-outside-root") == "PASS"


def test_links_that_stay_inside_are_followed(root, tmp_path):
    (root / "link").symlink_to("data")
    (tmp_path / "alias").symlink_to(root)
    assert status_of(root, file(path="link", contains="x"), "--root", tmp_path / "alias", data="x") == "PASS"


@pytest.mark.parametrize("path", ["loop", "nul\0", "~no-such-user-here/x"])
def test_a_path_that_cannot_be_resolved_is_unknown(root, path):
    assert status_of(root, file(path=path, exists=False), "--allow-outside-root") == "UNKNOWN"


def test_a_redirect_leads_only_to_the_web(root, server):
    for target in (f"file://{ways_out(root)[0]}", f"ftp://127.0.0.1:{server.port}/", "data:,v"):
        check = {"type": "http", "url": f"{server.url}?to={target}", "text_contains": "v"}
        result = result_of(root, check, "--allow-network")
        assert (result["status"], result["observed"]) == ("FAIL", {"status": 302, "text_contains": False})


def test_text_does_not_open_a_gate(root):
    with pytest.raises(ew.InputError, match="allow_command must be True or False"):
        ew.load_spec(write_spec(root, file(exists=True)), allow_command="false")


def test_no_secret_reaches_the_store_the_report_or_the_screen(tmp_path, server, closed_port):
    def http(port, query):
        url = f"http://hunter2:hunter2@127.0.0.1:{port}/path?key=hunter2&{query}#hunter2"
        return {"type": "http", "url": url, "json_field": "v", "operator": "eq", "value": 1}

    queries = ["body=hunter2", "trick=echo_instead_of_http", "to=http://127.0.0.1:hunter2/", "to=/hunter2"]
    checks = [*(http(server.port, query) for query in queries), http(closed_port, "")]
    checks += [
        python("import sys; print('hunter2'); sys.exit('hunter2')", stdout_contains="hunter2", exit_code=0),
        {"type": "command", "argv": ["./hunter2"], "exit_code": 0},
    ]
    spec, store, report = write_spec(tmp_path, *checks), tmp_path / "seen.db", tmp_path / "report.json"
    ran = run("verify", spec, *GATES, "--record", store, "--report", report)
    with ew.SqliteStore(store, read_only=True) as saved:
        records = saved.read_all()
    assert len(records) == len(checks) + 1
    kept = f"{ran} {records} {report.read_text()} {ew.load_spec(spec)!r}"
    assert f"127.0.0.1:{server.port}/path" in kept
    assert "hunter2" not in kept
    assert b64encode(b"hunter2:hunter2").decode() not in kept
