import asyncio
import base64
import json
import re
import subprocess
import sys
import time

import httpx
import pytest
from fastapi import FastAPI, Response

import elsewhen as ew
from elsewhen.adapters.recorder import Recorder
from elsewhen.samples.service import approvals_service
from elsewhen.samples.service_app import create_app
from tests.adapters.servers import under_uvicorn

SECRET = "s3cr3t-value"
JWT = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJzM2NyM3QifQ.c2ln"

TRAFFIC = [
    ("PUT", "/reports/sighting-002", {"confidence": 0.8}),
    ("PUT", "/reports/sighting-003", {"confidence": 0.65}),
    ("PUT", "/reports/sighting-004", {"confidence": "high"}),
    ("GET", "/favicon.ico", None),
    ("PUT", "/corrections/correction-001", {"corrects": "sighting-003"}),
    ("GET", "/decision", None),
]


async def echo(scope, receive, send):
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message["body"], message["more_body"]
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": body})


def send(recorder, *requests):
    async def send_all():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(recorder), base_url="http://localhost") as client:
            return [await client.request(**{"method": "POST", "url": "/", **request}) for request in requests]

    try:
        return asyncio.run(send_all())
    finally:
        recorder.close()


def recorded(*requests, app=echo, **options):
    store = ew.MemoryStore()
    send(Recorder(app, store, **options), *requests)
    return store


def approvals_traffic(traffic=TRAFFIC):
    return recorded(*({"method": method, "url": url, "json": body} for method, url, body in traffic), app=create_app())


@pytest.mark.parametrize(
    ("root_path", "url", "target"),
    [
        ("/api", "/api", "/"),
        ("/api", "/api/api/a%2Fb?q=1", "/api/a%2Fb?q=1"),
        ("/api", "/apiary", "/apiary"),
        ("/a b", "/a%20b/c", "/c"),
    ],
)
def test_a_target_is_recorded_without_the_root_path(root_path, url, target):
    store = ew.MemoryStore()
    recorder = Recorder(echo, store)

    async def get():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(recorder, root_path=root_path)) as client:
            await client.get(f"http://localhost{url}")

    asyncio.run(get())
    recorder.close()
    assert [record.payload["target"] for record in store.read("requests")] == [target]


@pytest.mark.parametrize("root_path", ["", "/api/v1"])
def test_traffic_recorded_under_uvicorn_gives_the_same_failure(tmp_path, root_path):
    path = tmp_path / "traffic.db"
    with under_uvicorn(Recorder(create_app(), path), root_path=root_path) as client:
        client.headers["X-Api-Key"] = SECRET
        answers = [client.request(method, url, json=body) for method, url, body in TRAFFIC]
    assert answers[-1].json()["option"] == "monitor"
    assert not any(SECRET.encode() in file.read_bytes() for file in tmp_path.iterdir())

    report = ew.explore(ew.load_recording(path, approvals_service()), budget=50)
    assert {(draw.kind, draw.event) for failure in report.failures for draw in failure.draws} == {
        ("delay", "correction-001"),
        ("drop", "correction-001"),
    }
    assert report.failures[0].witness == ("correction-001",)
    assert "chose 'escalate'" in report.failures[0].explanation
    with ew.SqliteStore(path) as store:
        times = [record.time_ns for record in store.read("requests")]
    assert report.calm.store.read("$decisions")[0].time_ns == times[-1] - times[0]


@pytest.mark.parametrize(
    "request_",
    [
        {"headers": {"Authorization": f"Custom {SECRET}"}},
        {"headers": {"Cookie": f"theme=dark; id={SECRET}"}},
        {"headers": {"X-Amz-Security-Token": SECRET, "Stripe-Signature": SECRET, "X-Auth": SECRET}},
        {"headers": {"Referer": f"http://localhost/callback?code={SECRET}", "X-Forwarded": f"Bearer {SECRET}"}},
        {"params": {"api_key": SECRET, "key": SECRET, "accessToken": SECRET}},
        {"params": {"next": f"/a?token={SECRET}", "filter": json.dumps({"secret": SECRET})}},
        {"url": f"/?pass%77ord={SECRET}"},
        {"url": f"/reset/{JWT};JSESSIONID={SECRET}"},
        {"params": {"deep": '{"a":' * 3000 + f'"{SECRET}"'}},
        {"content": f"password={SECRET}"},
        {"content": f'{{"password": "{SECRET}'},
        {"json": {"user": {"newPassword": SECRET}, "items": [{"client_secret": [SECRET]}]}},
        {"json": {"credentials": {"value": SECRET}, "dsn": f"postgres://app:{SECRET}@localhost/db", "note": JWT}},
        {"content": json.dumps({"password": SECRET})},
        {"content": f'{{"a": {{"password": "{SECRET}"}}, "a": 1}}'},
        {"content": f'{{"password": "{SECRET}', "headers": {"Content-Type": "application/json"}},
        {"data": {"user": "a", "user[password]": SECRET, "payload": json.dumps({"token": SECRET})}},
        {"data": {"pwd": SECRET}, "files": {"avatar": b"\xff", "meta": json.dumps({"token": SECRET}).encode()}},
        {"json": {"payload": json.dumps({"password": SECRET})}, "headers": {"X-Context": json.dumps({"pw": SECRET})}},
        {"json": [{"Key": "DB_PASSWORD", "Value": SECRET}, {"headers": [["x-api-key", SECRET]]}, {JWT: 1}]},
        {"json": {"query": f'mutation {{ login(user: "a", password: "x \\" {SECRET}") }}'}},
        {"json": [f"sent bearer {SECRET}9 to it", f"Server=x;Password={SECRET};", f"host=x password='a&{SECRET}'"]},
        {"json": [f"http://localhost/#access_token={SECRET}", f"postgres://app:p@{SECRET}@localhost/db"]},
        {"json": [f"sk_live_{SECRET}0123456789abcdef", f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}"]},
        {"url": f"/a;token={SECRET}/b?c=1;token={SECRET}", "headers": {"Baggage": f"user=a,api_key={SECRET}"}},
        {"params": {"filters": json.dumps([{"token": SECRET}])}},
        {"content": f"user: a\npassword: two {SECRET}\n", "headers": {"Content-Type": "application/yaml"}},
        {"content": f"<a token='{SECRET}'><wsse:Password>{SECRET}</wsse:Password></a>"},
        {"files": {"settings": f"DEBUG=1\nAPI_KEY={SECRET}".encode()}},
    ],
)
def test_credentials_are_redacted_but_reach_the_application(request_):
    store = ew.MemoryStore()
    (response,) = send(Recorder(echo, store), request_)
    (record,) = store.read("requests")
    text = record.payload_json + (str(base64.b64decode(record.payload["body"])) if "base64" in record.payload else "")
    assert SECRET not in text
    assert JWT not in text
    assert response.content == response.request.read()


def test_what_is_no_credential_is_kept_byte_for_byte():
    body = '{"author": "é",  "key": 1.50, "max_tokens": 5, "passenger": "code", "shipping": true}'
    request = {"url": "/a%2Fb?q=a+b&q=%2B", "content": body, "headers": {"Idempotency-Key": "k"}}
    fields = recorded(request).read("requests")[0].payload
    assert (fields["format"], fields["target"], fields["body"], fields["status"]) == (1, request["url"], body, 200)
    assert ["idempotency-key", "k"] in fields["headers"]


@pytest.mark.parametrize(
    "text",
    [
        "the bearer carries it",
        "session:17",
        "http://auth.localhost:80/a?b=c",
        "[draft] status: ok, code=7",
        '{"name": "colour",  "value": "red"}',
    ],
)
def test_text_that_only_looks_like_a_credential_is_kept(text):
    (record,) = recorded({"json": [text]}).read("requests")
    assert json.loads(record.payload["body"]) == [text]


def test_pseudonyms_keep_sessions_apart_and_names_can_be_added_or_kept():
    requests = [{"json": {"session": session, "SSN": "1", "pin": "map"}} for session in "aba"]
    bodies = [json.loads(row.payload["body"]) for row in recorded(*requests, redact=["ssn"], keep=["pin"]).read_all()]
    assert bodies[0] == bodies[2] != bodies[1]
    assert re.fullmatch("redacted-[0-9a-f]{12}", bodies[0]["SSN"])
    assert bodies[0]["pin"] == "map"


class Flaky(ew.MemoryStore):
    failures = 1

    def insert(self, writes, now_ns):
        self.failures -= 1
        if self.failures >= 0:
            raise ew.Unavailable("the disk is full")
        return super().insert(writes, now_ns)


def test_a_failure_to_record_breaks_no_request_and_marks_the_recording(tmp_path, caplog):
    assert send(Recorder(echo, tmp_path / "no" / "folder.db"), {"content": "a"})[0].text == "a"
    assert "could not record" in caplog.text
    recorder = Recorder(echo, store := Flaky())
    assert [send(recorder, {"content": text})[0].text for text in "ab"] == ["a", "b"]
    with pytest.raises(ew.InputError, match=r"incomplete.* 1 requests were lost"):
        ew.load_recording(store, approvals_service())


def test_the_recorder_loads_without_the_simulator():
    code = "import sys, elsewhen.adapters.recorder; print({'elsewhen.world', 'greenlet', 'httpx'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_a_replay_that_the_service_no_longer_accepts_does_not_pass():
    def guarded():
        app = create_app()

        @app.middleware("http")
        async def check(request, call_next):
            allowed = request.method == "GET" or request.headers.get("authorization") == "test"
            return await call_next(request) if allowed else Response(status_code=401)

        return app

    def explore(**options):
        service = ew.Service(guarded, decision="GET /decision", **options)
        return ew.explore(ew.load_recording(approvals_traffic(), service), budget=5, max_failures=1)

    assert "accepts an event of kind PUT /reports/sighting-002" in explore().summary
    assert explore(headers={"Authorization": "test"}).outcome == "FAIL"


def test_a_replayed_service_reads_the_time_of_the_recording():
    def clock():
        app = FastAPI()
        app.get("/now")(lambda: str(time.time_ns()))
        return app

    store = recorded({"method": "GET", "url": "/now"}, app=clock())
    run = ew.replay(ew.load_recording(store, ew.Service(clock, decision="GET /now")))
    assert run.ok
    assert run.store.read("$decisions")[0].payload["option"] == str(store.read("requests")[0].time_ns)


def holding(payload):
    store = ew.MemoryStore()
    store.append("requests", ew.Event("Request", payload))
    return store


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (ew.MemoryStore, "holds no requests"),
        (lambda: holding({"format": 2}), "in format 2"),
        (lambda: holding({"format": 1}), "not a recorded request"),
        (lambda: approvals_traffic(TRAFFIC[:-1]), "no recorded request matches .* GET /decision"),
        (lambda: recorded({"content": "long"}, max_body=3), "over max_body"),
    ],
)
def test_a_recording_that_cannot_be_played_is_refused(make, cause):
    with pytest.raises(ew.InputError, match=cause):
        ew.load_recording(make(), approvals_service())


@pytest.mark.parametrize("content", [None, b"", b"GET / HTTP/1.1\r\n" * 100])
def test_a_file_that_is_no_recording_is_refused_and_left_alone(tmp_path, content):
    path = tmp_path / "traffic.db"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ew.InputError, match=r"traffic\.db"):
        ew.load_recording(path, approvals_service())
    assert (path.read_bytes() if path.exists() else None) == content
