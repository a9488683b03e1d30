import json
import re

import pytest

import elsewhen as ew
from elsewhen.adapters.recorder import Recorder
from elsewhen.samples.service import approvals_service
from elsewhen.samples.service_app import create_app
from tests.adapters.test_recording import TRAFFIC, echo, recorded
from tests.adapters.test_redaction import FORM, JSON, PARTS, XML, field, multipart, stored, stored_body

ORDER = {"id": 1, "user": {"id": 2, "name": "Ann"}, "items": [{"sku": "a", "note": "b"}, "loose", None], "a.b": 3}


@pytest.mark.parametrize(
    ("fields", "kept"),
    [
        ([], {}),
        (["*"], ORDER),
        (["id", "absent.name"], {"id": 1}),
        (["user"], {"user": ORDER["user"]}),
        (["user.id", "id.deeper"], {"user": {"id": 2}}),
        (["items.sku"], {"items": [{"sku": "a"}, None]}),
        (["*.id"], {"user": {"id": 2}, "items": [{}, None]}),
        ([("a.b",), "ID"], {"a.b": 3}),
    ],
)
def test_only_the_listed_fields_of_json_are_stored(fields, kept):
    assert json.loads(stored({"json": ORDER}, only={"body": fields})["body"]) == kept


@pytest.mark.parametrize(
    ("content_type", "body", "kept"),
    [
        (FORM, b"id=1&name=Ann&id=%32&loose", b"id=1&id=%32"),
        (FORM, b'{"id": 1.50, "name": "Ann"}', b'{"id":1.50}'),
        ("application/x-ndjson", b'{"id": 1, "a": 2}\n{"a": 3}\n', b'{"id":1}\n{}\n'),
        (PARTS, multipart((field("id"), b"1"), (field("name"), b"Ann")), multipart((field("id"), b"1"))),
        (JSON, b"", b""),
        (JSON, b'"Ann"', None),
        (XML, b"<id>Ann</id>", None),
        ("text/plain", b"Ann", None),
    ],
)
def test_other_bodies_are_selected_from_or_withheld(content_type, body, kept):
    assert stored_body(body, content_type, only={"body": ["id"]}) == kept


def test_headers_and_query_that_are_not_listed_are_dropped():
    headers = {"X-Tenant": "a", "X-Name": "Ann", "Content-Type": "text/plain; user=Ann; charset=utf-8"}
    request = {"url": "/a/b?name=Ann&page=2", "headers": headers}
    fields = stored(request, only={"headers": ["x-TENANT"], "query": ["page"]})
    assert fields["target"] == "/a/b?page=2"
    assert fields["headers"] == [["x-tenant", "a"], ["content-type", "text/plain; charset=utf-8"]]
    assert stored(request, only={})["target"] == "/a/b"


@pytest.mark.parametrize(
    ("path", "kept"),
    [("/orders/17", "/orders/17"), ("/users/ann/", "/users/X/"), ("/orders/17/ann", "/X/X/X"), ("/", "/")],
)
def test_listed_paths_say_which_segments_stay(path, kept):
    target = stored({"url": path}, only={"paths": ["/orders/{id}", "/users/*/"]})["target"]
    assert re.sub(r"redacted-\w+", "X", target) == kept


def test_what_is_listed_is_still_redacted_even_if_the_field_that_names_it_is_dropped():
    request = {"json": {"name": "pin", "value": "hunter", "session": "s"}, "headers": {"Cookie": "hunter"}}
    fields = stored(request, only={"headers": ["cookie"], "body": ["value", "session"]}, keep=["session"])
    assert re.fullmatch(r'\{"value":"redacted-\w+","session":"s"}', fields["body"])
    assert "hunter" not in json.dumps(fields)


def test_a_recording_of_listed_fields_finds_the_same_failure():
    requests = [{"method": verb, "url": url, "json": body and {**body, "by": "Ann"}} for verb, url, body in TRAFFIC]
    only = {"body": ["confidence", "corrects"], "paths": ["/reports/{id}", "/corrections/{id}", "/decision"]}
    store = recorded(*requests, app=create_app(), only=only)
    assert not any("Ann" in record.payload_json for record in store.read_all())
    report = ew.explore(ew.load_recording(store, approvals_service()), budget=50)
    assert report.failures[0].witness == ("correction-001",)


def test_a_recording_that_lacks_a_field_that_the_service_requires_does_not_pass():
    requests = [{"method": method, "url": url, "json": body} for method, url, body in TRAFFIC]
    store = recorded(*requests, app=create_app(), only={})
    assert ew.explore(ew.load_recording(store, approvals_service()), budget=10).outcome == "UNKNOWN"


@pytest.mark.parametrize(
    ("only", "cause"),
    [
        (["id"], "takes a mapping"),
        ({"header": ["a"]}, "no place 'header'"),
        ({"body": "id"}, "takes a list"),
        ({"paths": None}, "takes a list"),
        ({"query": [3]}, "not a name"),
        ({"body": [()]}, "not a name"),
        ({"body": ["a..b"]}, "not a field"),
        ({"paths": ["orders"]}, "not a path"),
        ({"paths": ["/a/{id}.json"]}, "whole segment"),
    ],
)
def test_a_list_that_makes_no_sense_is_refused_at_once(only, cause):
    with pytest.raises(ew.InputError, match=cause):
        Recorder(echo, ew.MemoryStore(), only=only)


def test_a_listed_file_loses_its_name_and_its_other_headers():
    head = 'Content-Disposition: form-data; name="cv"; filename="%s.txt"\r\nContent-Type: text/plain'
    body = multipart((head % "Ann" + "; name=Ann\r\nX-Owner: Ann", b"1"))
    assert stored_body(body, PARTS, only={"body": ["cv"]}) == multipart((head % "file", b"1"))
