import base64
import csv
import email
import gzip
import html
import io
import json
import random
import re
import string
from urllib.parse import parse_qsl, quote, urlencode
from xml.etree import ElementTree

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import elsewhen as ew
from elsewhen.adapters.redaction import Redactor
from elsewhen.adapters.redaction.scrubber import Scrubber
from elsewhen.samples.service import approvals_service
from tests.adapters.test_recording import recorded

# Only a name can give the first away. The second looks generated.
WEAK, RANDOM = "hunter", "hunter7Qx2Lm9Vb4Rt6Yp"
UUID = "3f2b8c1e-7a4d-4e9b-b1c6-5d8e2f7a9c30"
JSON, FORM, XML, YAML, CSV = (
    "application/json",
    "application/x-www-form-urlencoded",
    "application/soap+xml",
    "application/x-yaml",
    "text/csv",
)
PARTS = "multipart/form-data; boundary=edge"


def stored(request, **options):
    return recorded(request, **options).read("requests")[0].payload


def stored_body(body, content_type, **options):
    fields = stored({"content": body, "headers": {"Content-Type": content_type}}, **options)
    if fields["body"] is None:
        return None
    return base64.b64decode(fields["body"]) if fields.get("base64") else fields["body"].encode()


def multipart(*parts):
    return b"".join(b"--edge\r\n%s\r\n\r\n%s\r\n" % (head.encode(), body) for head, body in parts) + b"--edge--\r\n"


def field(name, more=""):
    return f'Content-Disposition: form-data; name="{name}"{more}'


def b64(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    "name",
    [
        "id_tokens",
        "fcmTokens",
        "PINs",
        "OTPs",
        "creds",
        "backupCodes",
        "verification_code",
        "sendgrid_key",
        "X-Honeycomb-Key",
        "wifiKeys",
        "oauth",
        "pswd",
        "seed_phrase",
        "SAMLart",
        "privkey",
        "refreshtokens",
        "tokenstore",
    ],
)
@pytest.mark.parametrize("value", [WEAK, [WEAK], {"a": [{"b": WEAK}]}])
def test_plural_and_compound_names(name, value):
    body = stored({"json": {name: value, "n": 1}})["body"]
    assert WEAK not in body
    assert json.loads(body)["n"] == 1


@pytest.mark.parametrize(
    "document",
    [
        {"value": WEAK, "setting": "smtp.password"},
        {"name": "userPIN", "value": WEAK},
        {"name": "DBPasswordV2", "value": WEAK},
        {"k": "api_key", "v": WEAK},
        {"type": "password", "data": WEAK},
        {"attribute": "pin", "oldValue": WEAK, "newValue": [WEAK]},
        {"label": "API token", "whatever": RANDOM},
        ["Host", "a", "Authorization", WEAK],
        ["deploy", "--api-key", WEAK],
        [["age", 3], ["password", WEAK]],
        [["password", "=", WEAK]],
        [["X-Token-Store", WEAK]],
        f"/a?pass%77ord={WEAK}",
        f'see <auth user="a" x="{WEAK}">b</auth>',
        [["user", "age", "password"], ["a", 3, WEAK]],
        {"rows": [["a", WEAK]], "columns": ["user", "secret"]},
        {"names": ["user", "secret"], "values": ["a", WEAK]},
        {"tokens": {RANDOM: "ann"}},
        {"grant_type": "authorization_code", "code": WEAK},
        {"ticket": "ST-1-" + RANDOM},
        f"tool --token {WEAK} --verbose",
        f"curl -u ann:{WEAK} localhost",
        f"ALTER USER ann PASSWORD '{WEAK}'",
        f"user:ann password:{WEAK}",
        f"['password' => '{WEAK}']",
        f"{{'tokens': ['a', '{WEAK}']}}",
        f'tokens = [\n  "a]",\n  "{WEAK}",\n]',
        f'secret = """\n{WEAK}\n"""',
        f"db:\n  password: |\n    a\n    {WEAK}\n",
        f"password=a<b&c {WEAK}",
        f'<input name="password" type="hidden" value="{WEAK}">',
        f'<a><b:Token kind="x">\n{WEAK}</b:Token>',
        f'got "{{\\"password\\": \\"{WEAK}\\"}}"',
        f"user;password\nann;{WEAK}",
        f"redis://:a/{WEAK}?b@localhost",
        f"my api_key is {RANDOM}",
    ],
)
def test_a_name_and_its_value_in_any_shape(document):
    body = stored({"json": {"a": document}})["body"]
    assert WEAK not in body
    assert list(json.loads(body)) == ["a"]


@pytest.mark.parametrize("document", [{"access_tokens": [918273]}, {"tokens": [918273]}, {"code": "918273"}])
def test_digits_can_be_a_credential(document):
    assert "918273" not in stored({"json": document})["body"]


LAYERS = [
    (lambda text: quote(text, safe=""), lambda text: parse_qsl("a=" + text)[0][1]),
    (b64, lambda text: base64.b64decode(text).decode()),
    (lambda text: json.dumps({"data": text}), lambda text: json.loads(text)["data"]),
    (lambda text: f"<data>{html.escape(text)}</data>", lambda text: ElementTree.fromstring(text).text),
]


@settings(max_examples=60, derandomize=True)
@given(st.lists(st.sampled_from(LAYERS), max_size=4))
def test_encodings_inside_each_other_are_opened_and_closed_again(layers):
    text = json.dumps({"password": WEAK, "order": 7})
    for wrap, _ in layers:
        text = wrap(text)
    text = json.loads(Scrubber().body(json.dumps([text]).encode(), JSON))[0]
    for _, unwrap in reversed(layers):
        text = unwrap(text)
    assert re.fullmatch(r'\{"password":"redacted-\w+","order":7}', text)


def test_what_is_packed_or_nested_too_deeply_is_replaced_whole():
    deep = f"password={WEAK}"
    for _ in range(20):
        deep = quote(deep, safe="")
    packed = base64.b64encode(gzip.compress(WEAK.encode())).decode()
    body = stored({"json": [deep, packed]})["body"]
    assert WEAK not in body
    assert packed not in body


@pytest.mark.parametrize(
    ("content_type", "text"),
    [
        (XML, f'<a xmlns:s="urn:s"><s:Secret><![CDATA[]{WEAK}]]></s:Secret><n>kept</n></a>'),
        (XML, f'<a><add value="{WEAK}" key="ApiKey"/><p name="pin">{WEAK}</p><n>kept</n></a>'),
        (XML, f"<a><m><name>password</name><value><string>{WEAK}</string></value></m><n>kept</n></a>"),
        (XML, f"<a><!-- password: {WEAK} --><n>kept</n></a>"),
        (FORM, f"<a><token>{WEAK}</token><n>kept</n></a>"),
        (YAML, f"env:\n- name: DB_PASSWORD\n  value: >\n    {WEAK}\n---\nn: kept"),
        (YAML, f"a: &x {WEAK}\npassword: *x\nn: kept"),
        (YAML, f"# api_keys:\n#  - {WEAK}\nn: kept"),
        (YAML, f'{{"pass\\x77ord": [{WEAK}], n: kept}}'),
        (CSV, f'Export;\r\n\r\nuser;API Key;sum\r\nkept;"a\n{WEAK}";1,5\r\nb;{WEAK}\r\n'),
        (CSV, f"id,user,password,kept\n1,a,{WEAK},b"),
        (CSV, f"password,user\n{WEAK},kept"),
        (CSV, f"setting,value\npassword,{WEAK}\nkept,red"),
        ("text/tab-separated-values", f"user\ttoken\nkept\t{WEAK}"),
        ("application/jsonl", f'{{"n": "kept"}}\n{{"pin": "{WEAK}"}}\n'),
        (FORM, f"n=kept&f[0][name]=password&f[0][value]={WEAK}"),
    ],
)
@pytest.mark.parametrize("charset", ["utf-8", "utf-8-sig", "utf-16", "utf-32-be", "cp1252", "shift_jis"])
def test_formats_and_charsets(content_type, text, charset):
    clean = stored_body(text.encode(charset), f"{content_type}; charset={charset}").decode(charset)
    assert WEAK not in clean
    assert "kept" in clean


def test_an_xml_declaration_gives_the_charset():
    text = f'<?xml version="1.0" encoding="ISO-8859-1"?><a n="José &#8364;"><pin>{WEAK}</pin></a>'
    root = ElementTree.fromstring(stored_body(text.encode("latin-1"), XML))
    assert (root.get("n"), root[0].text[:9]) == ("José €", "redacted-")


def _as_csv(value):
    csv.writer(out := io.StringIO()).writerows([["note", "password"], [value, WEAK]])
    return out.getvalue()


def _from_xml(text):
    root = ElementTree.fromstring(text)
    assert root.get("note") == root[0].text
    return {child.tag: child.text for child in root}


@settings(max_examples=40, derandomize=True)
@given(st.text("ab é€<>&\"',;:#\n\t\\{[-", min_size=1, max_size=8))
def test_another_parser_reads_the_same_data_beside_a_pseudonym(note):
    fields = {"note": note, "password": WEAK}
    root = ElementTree.Element("a", note=note)
    for name, value in fields.items():
        ElementTree.SubElement(root, name).text = value
    for content_type, text, read in [
        (JSON, json.dumps(fields), json.loads),
        (FORM, urlencode(fields), lambda text: dict(parse_qsl(text))),
        (YAML, yaml.safe_dump(fields), yaml.safe_load),
        (XML, ElementTree.tostring(root, "unicode"), _from_xml),
        (CSV, _as_csv(note), lambda text: next(csv.DictReader(io.StringIO(text, newline="")))),
    ]:
        scrubber = Scrubber()
        clean = read(scrubber.body(text.encode(), content_type).decode())
        assert clean["password"] == scrubber.pseudonym(WEAK)
        assert clean["note"] == note or '{"' in note.replace(" ", "")


def test_every_part_of_a_multipart_body_is_read_as_what_it_is():
    inner = f'--in\nContent-Type: text/xml\n\n<pin a="b">{WEAK}</pin>\n--in--'
    body = WEAK.encode() + b"\r\n"
    body += multipart(
        ("Content-Disposition: form-data; filename=a; name*=utf-8''pass%77ord", WEAK.encode()),
        (field("a", "\r\nContent-Transfer-Encoding: base64"), b64(f"pin={WEAK}").encode()),
        (field("b", "\r\nContent-Transfer-Encoding: quoted-printable"), f"pi=6E=3D{WEAK}".encode()),
        (field("c", "\r\nContent-Type: multipart/mixed; boundary=in"), inner.encode()),
        (field("d", '; filename="a.yml"'), f"- name: pin\n  value: {WEAK}".encode()),
        (field("e", '; filename="token.txt"'), WEAK.encode()),
        (field("f", "\r\nContent-Type: image/png"), b"\x89PNG\0secret " + WEAK.encode()),
        (field("order", f"\r\nX-Api-Key: {WEAK}"), b"17"),
    )
    clean = stored_body(body, PARTS)
    message = email.message_from_bytes(f"Content-Type: {PARTS}\r\n\r\n".encode() + clean)
    *hidden, order = [part.get_payload(decode=True) for part in message.walk() if not part.is_multipart()]
    assert (len(hidden), order) == (7, b"17")
    assert all(b"redacted-" in content for content in hidden)
    assert WEAK.encode() not in clean + b"".join(hidden)


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("application/cbor", b"\xa1hpasswordfhunter"),
        ("application/x-protobuf", b"\n\x18sk_live_" + b"a" * 16),
        ("application/octet-stream", gzip.compress(b"hunter", mtime=0)),
        ("text/plain", b"caf\xe9 hunter"),
        ("text/plain; charset=utf-16", b"pin=hunter"),
        ("text/plain; charset=cp037", b"pin=hunter"),
        ("text/plain; charset=unheard-of", b"pin=hunter"),
        (XML, b"<a><pin>hunter</a>"),
        (XML, b'<!DOCTYPE a [<!ENTITY e "hunter">]><a><pin>&e;</pin></a>'),
        (YAML, b"a: &x [hunter]\npin: *x"),
        (YAML, b"? [pin]\n: hunter"),
        (YAML, b"[" * 5000),
        (CSV, b'a,pin\n"b,hunter'),
        (PARTS, multipart((field("a"), b"hunter"))[:-10]),
        ("multipart/mixed", multipart((field("a"), b"hunter"))),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_body_that_cannot_be_read_is_withheld_and_its_recording_is_refused(content_type, body):
    store = recorded({"content": body, "headers": {"Content-Type": content_type}})
    assert store.read("requests")[0].payload["body"] is None
    with pytest.raises(ew.InputError, match="cannot redact"):
        ew.load_recording(store, approvals_service())


@pytest.mark.parametrize("content_type", ["image/png", "application/x-protobuf", "application/octet-stream", ""])
def test_a_binary_body_with_no_sign_of_a_credential_is_stored(content_type):
    assert stored_body(b"\x89\x08\0order-17", content_type) == b"\x89\x08\0order-17"


def test_a_type_that_is_kept_is_stored_unread():
    image = b"\x89PNG\0password"
    assert stored_body(image, "image/png", keep=["image/png"]) == image
    body = multipart((field("a", "\r\nContent-Type: image/png"), image))
    assert stored_body(body, PARTS, keep=["image/png"]) == body


@pytest.mark.parametrize(
    "token",
    [
        *(prefix + "aB3" * 12 for prefix in ("sk-ant-api03-", "sk-", "hf_", "npm_", "ya29.", "shpat_", "$2b$12$")),
        "AKIA" + "A2" * 8,
        "SG." + "a" * 22 + "." + "b" * 43,
        "123456789:AA" + "b" * 33,
        "eyJhbGciOiJkaXIifQ..aXY.Y2lwaGVy.dGFn",
    ],
)
def test_well_known_shapes_need_no_name(token):
    fields = stored({"url": f"/a/{token}", "params": {"q": token}, "headers": {"X-A": token}, "json": [f"a {token}"]})
    assert token[-8:] not in json.dumps(fields)


def test_paths_and_headers():
    headers = {"Sec-WebSocket-Protocol": f"chat, bearer, {RANDOM}", "Content-MD5": WEAK, "X-Url": f"/a%3Fpin%3D{WEAK}"}
    fields = stored({"url": f"/token/{RANDOM}/a%3Fpin%3D{WEAK}?pin:{RANDOM}", "headers": headers})
    assert WEAK not in json.dumps(fields)


@pytest.mark.parametrize(
    "document",
    [
        {"id": UUID, "order_id": RANDOM, "idempotency_key": UUID, "idempotencyToken": UUID, "nextPageToken": RANDOM},
        {"max_tokens": 512, "usage": {"input_tokens": "7", "prompt_tokens_details": {"cached_tokens": 0}}},
        {"token_count": 3, "token_type": "bearer", "tokenizer": "bpe", "session_timeout": 30, "secretary": "Ann"},
        {"partitionKey": UUID, "sort_key": "a#1", "public_key": RANDOM, "store_key": 17, "monkey": "George"},
        {"key": "photos/2024/a.jpg", "code": "SUMMER2024", "country_code": "DE", "ticket": "T-1042"},
        {"key": "colour", "value": RANDOM},
        {"type": "password_changed", "data": {"user": UUID}, "value": 3},
        {"type": "session", "id": UUID, "amount": 5, "at": "2024-01-01T10:00:00.123Z"},
        {"fields": ["id", "password", "email"], "ids": [UUID, RANDOM], "pairs": [["colour", "red"]]},
        {"columns": ["id", "email", "password", "role"], "events": ["session_started", "order_paid"]},
        {"query": "mutation($password: String!) { login(password: $password) { id } }"},
        {"url": "http://localhost:80/@ann?page=2&q=a%20b", "note": "5 < 6 &amp; 100% sure", "data": b64('{"n": 12}')},
        {"sha": "9fceb02d0ae598e95dc970b74767f19372d61af8", "sku": "sk-1042", "keywords": ["a"], "passed": 1.50},
    ],
)
def test_business_data_is_kept_byte_for_byte(document):
    for content_type, text in [(JSON, json.dumps(document, indent=1)), (YAML, yaml.safe_dump(document))]:
        assert stored_body(text.encode(), content_type) == text.encode()


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        (FORM, b"max_tokens=5&name=Jos%E9&q=a+b&flag"),
        (XML, f"<?xml version='1.0'?>\n<a id='{UUID}'><!-- hi --><max_tokens>5</max_tokens><b/></a>".encode()),
        (YAML, b"base: &b {n: 1}  # hi\nother:\n  <<: *b\n"),
        (CSV, f"id,code,input_tokens\n{UUID},DE,5\n".encode()),
        (PARTS, multipart((field("max_tokens"), b"5"), (field("note"), "é\r\n".encode()), (field("pin"), b""))),
        ("application/vnd.shop", b'{"n": 1}'),
    ],
)
def test_business_data_is_kept_in_every_format(content_type, body):
    assert stored_body(body, content_type) == body


def test_a_random_id_is_not_taken_for_the_name_of_a_credential():
    chance, scrubber = random.Random(1), Scrubber()
    for length in [8, 14, 22, 43] * 500:
        ids = ["".join(chance.choices(string.ascii_letters + string.digits, k=length)) for _ in range(3)]
        body = json.dumps({"idempotency_key": ids[0], "ids": ids[1:], "value": 3}).encode()
        assert scrubber.body(body, JSON) == body


def test_ids_and_counts_are_kept_in_the_target_and_headers():
    target, headers = f"/sessions/{UUID}?max_tokens=5&cursor={RANDOM}", [["x-idempotency-key", UUID], ["etag", RANDOM]]
    fields = stored({"url": target, "headers": dict(headers)})
    assert fields["target"] == target
    assert all(header in fields["headers"] for header in headers)


SCRAPS = [
    *"{}[]<>\"'\\:=&,;%#*-\n\r é",
    "pin",
    "key",
    "%ff",
    "&#0;",
    "\\ud800",
    "</a>",
    "<a>",
    "--edge",
    b64("pin=a b c"),
]


@settings(max_examples=300, derandomize=True)
@given(st.lists(st.sampled_from(SCRAPS), max_size=14).map("".join))
def test_no_input_stops_the_recorder_from_writing(text):
    scrubber = Scrubber()
    for content_type in JSON, FORM, XML, YAML, CSV, PARTS, "", "text/plain; " + text:
        assert isinstance(scrubber.body(text.encode(), content_type), bytes | None)
    for clean in scrubber.path(text), scrubber.query(text), scrubber.header("a", text):
        assert clean.encode("latin-1").decode("latin-1") == clean


def test_the_journal_keeps_the_rules_that_released_digests_were_made_with():
    body = b'{"tokens": ["a"], "token_count": 3}'
    assert Redactor(lambda _: "redacted").body(body, JSON) == b'{"tokens":["a"],"token_count":"redacted"}'


@pytest.mark.parametrize("name", ["user[ssn]", "user.ssn", "users[0][SSN]", "ssn[]"])
def test_a_name_that_the_user_adds_is_found_in_a_nested_field(name):
    assert WEAK.encode() not in stored_body(urlencode({name: WEAK}).encode(), FORM, redact=["ssn"])
