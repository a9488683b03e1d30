"""Each application is served in a calm world and by a real server, and httpx must see the same."""

from functools import partial

import httpx
import pytest

import elsewhen as ew
from tests.adapters.servers import under_uvicorn, under_wsgiref

# The method, the status, the declared length and the pieces of the body.
FRAMINGS = [
    ("GET", 200, 6, [b"abc", b"def"]),
    ("GET", 200, None, [b"abc", b"def"]),
    ("GET", 200, 7, [b"abc", b"def"]),
    ("GET", 200, 4, [b"abc", b"def"]),
    ("GET", 200, 3, [b"abc", b"def"]),
    ("GET", 200, 0, [b"abc"]),
    ("GET", 200, 3, [b""]),
    ("HEAD", 200, 6, [b""]),
    ("HEAD", 200, 3, [b"abc"]),
    ("GET", 204, None, [b""]),
    ("GET", 204, 4, [b"null"]),
    ("GET", 304, 6, [b""]),
    ("GET", 304, None, [b"abc"]),
]


def answer(client, method="GET", url="/"):
    try:
        response = client.request(method, url)
    except httpx.HTTPError as error:
        return type(error), str(error)
    return response.status_code, response.content


def in_a_world(app, *request):
    answers = []

    def subject(world):
        service = ew.Service(lambda: app).start(world, "service")
        world.spawn("caller", lambda: answers.append(answer(service.client(), *request)))
        world.run()

    return ew.replay(subject).error or answers[0]


async def respond(send, status, length, pieces, *, ends=True):
    headers = [] if length is None else [(b"content-length", b"%d" % length)]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    for number, piece in enumerate(pieces, 1):
        await send({"type": "http.response.body", "body": piece, "more_body": number < len(pieces) or not ends})


@pytest.mark.parametrize(("method", "status", "length", "pieces"), FRAMINGS)
def test_a_wsgi_body_is_framed_as_by_wsgiref(method, status, length, pieces):
    def app(environ, start_response):
        start_response(f"{status} Status", [] if length is None else [("Content-Length", str(length))])
        return iter(pieces)

    with under_wsgiref(app) as client:
        real = answer(client, method)
    assert in_a_world(app, method) == real


@pytest.mark.parametrize("ends", [True, False])
@pytest.mark.parametrize(("method", "status", "length", "pieces"), FRAMINGS)
def test_an_asgi_body_is_framed_and_refused_as_by_uvicorn(method, status, length, pieces, ends):
    refused = []

    async def app(scope, receive, send, lets_it_out=False):
        assert scope["type"] == "http"
        try:
            await respond(send, status, length, pieces, ends=ends)
        except Exception:
            refused.append(True)
            if lets_it_out:  # uvicorn hangs up only then, and a world would fail
                raise
        else:
            refused.append(False)

    with under_uvicorn(partial(app, lets_it_out=True), interface="asgi3") as client:
        real = answer(client, method)
    assert in_a_world(app, method) == real
    assert refused in ([True, True], [False, False])


@pytest.mark.parametrize(
    ("status", "length", "body", "cause"),
    [(200, 2, b"abc", "longer"), (200, 4, b"abc", "shorter"), (204, None, b"a", "longer"), (200, None, "a", "string")],
)
def test_a_refused_body_is_the_applications_error_and_fails_the_world(status, length, body, cause):
    async def app(scope, receive, send):
        assert scope["type"] == "http"
        await respond(send, status, length, [body])

    assert cause in str(in_a_world(app))


def test_an_application_that_takes_its_lifespan_for_a_request_is_served():
    async def app(scope, receive, send):
        await respond(send, 200, None, [(await receive())["body"], b"served"])

    with under_uvicorn(app) as client:
        real = answer(client)
    assert in_a_world(app) == real == (200, b"served")


@pytest.mark.parametrize(("url", "seen"), [("/", b"http 80"), ("https://localhost/", b"https 443")])
def test_an_application_sees_the_scheme_of_the_clients_url(url, seen):
    async def asgi(scope, receive, send):
        await respond(send, 200, None, [f"{scope['scheme']} {scope['server'][1]}".encode()])

    def wsgi(environ, start_response):
        start_response("200 OK", [])
        return [f"{environ['wsgi.url_scheme']} {environ['SERVER_PORT']}".encode()]

    assert in_a_world(asgi, "GET", url) == in_a_world(wsgi, "GET", url) == (200, seen)
