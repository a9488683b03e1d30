"""How to build an HTTP service and talk to it. httpx loads only once a `Service` is made."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias

from elsewhen.adapters.attachments import attached
from elsewhen.adapters.services.routes import Request, Template
from elsewhen.world import World
from elsewhen_files.hints import unknown
from elsewhen_invariants.signatures import signature_of
from elsewhen_spi import InputError, Record

if TYPE_CHECKING:
    import httpx

    from elsewhen.adapters.services.deployments import Deployment

Route: TypeAlias = "str | Callable[[Record], httpx.Request]"
Question: TypeAlias = "str | Callable[[str], httpx.Request]"


class Service:
    """An ASGI or WSGI application, with the requests that feed it events and ask for its decision.

    `factory` builds a new application, and gets the `World` if it requires one argument. `routes` gives each kind of
    event a template such as `"PUT /reports/{id}"`, whose body is the payload, or a function of the record. `decision`
    is likewise a template, in which `{name}` is the decision's, or a function of that name. `option` picks what was
    decided out of the response, by default its whole body. `headers` go with all these requests.
    """

    def __init__(
        self,
        factory: Callable[..., Any],
        *,
        routes: Mapping[str, Route] | None = None,
        decision: Question | None = None,
        option: Callable[[httpx.Response], Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        if find_spec("httpx") is None:
            raise InputError("a service needs httpx, which is elsewhen's services extra: pip install httpx")
        if not isinstance(routes, Mapping | None):
            raise InputError(f"routes must map each kind of event to a request, not {routes!r}")
        if option is not None and not callable(option):
            raise InputError(f"option must be a function of the response, not {option!r}")
        self._factory, self._takes_world = factory, _takes_world(factory)
        self._routes = {kind: _compiled(route) for kind, route in (routes or {}).items()}
        self._question = None if decision is None else _compiled(decision)
        if isinstance(self._question, Template) and set(self._question.fields) - {"name"}:
            raise InputError(f"the only field that a decision's request can hold is {{name}}, but it is {decision!r}")
        self._option = option
        self._headers = {name.lower().encode(): value.encode() for name, value in (headers or {}).items()}
        self._answers: dict[object, Any] = {}

    def start(self, world: World, name: str, *, streams: Iterable[str] = ()) -> Deployment:
        """Run the service as the process `name`, and deliver to it the events of `streams`."""
        from elsewhen.adapters.services.deployments import Supervisor

        followed = [streams] if isinstance(streams, str) else list(streams)
        if followed and not self._routes:
            raise InputError(f"service {name!r} has no routes, so no event of {followed[0]!r} could reach it")
        # A restarted process that starts a service again finds it still running.
        return attached(world, f"service {name}", lambda: Supervisor(world, name, Wiring(self))).spawn(followed)


class Wiring:
    """A `Service` as the rest of this package uses it."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self.routes = service._routes
        self.question = service._question
        self.answers = service._answers
        """What twins have answered, kept from world to world."""
        self.epoch_ns = 0
        """What the service's wall clock reads when the world begins."""

    def build(self, world: World) -> Any:
        service = self._service
        return service._factory(world) if service._takes_world else service._factory()

    def carries(self, kind: str) -> bool:
        return kind in self.routes

    def request_for(self, record: Record) -> Request:
        from elsewhen.adapters.services.messages import JSON, request_of

        route = self.routes[record.kind]
        if not isinstance(route, Template):
            return self.dressed(request_of(route(record)))
        payload = record.payload if route.fields not in ([], ["id"]) else None
        values = {**(payload if isinstance(payload, dict) else {}), "id": record.id}
        if missing := [field for field in route.fields if field not in values]:
            raise InputError(f"the route for {record.kind!r} has an {unknown('field', missing[0], values)}")
        return self.dressed(Request(route.method, route.fill(values), JSON, record.payload_json.encode()))

    def question_for(self, name: str) -> Request:
        from elsewhen.adapters.services.messages import request_of

        if self.question is None:
            raise InputError(f"to decide {name!r}, a Service needs decision=, the request that asks for it")
        if isinstance(self.question, Template):
            return self.dressed(Request(self.question.method, self.question.fill({"name": name})))
        return self.dressed(request_of(self.question(name)))

    def dressed(self, request: Request) -> Request:
        """Add the service's own headers."""
        from elsewhen.adapters.services.messages import framed

        ours = self._service._headers
        headers = [*(header for header in request.headers if header[0] not in ours), *ours.items()]
        return framed(request.method, request.target, headers, request.body)

    def option_in(self, response: httpx.Response) -> Any:
        if self._service._option is not None:
            return self._service._option(response)
        try:
            return response.json()
        except (json.JSONDecodeError, UnicodeDecodeError):
            return response.text


def _compiled(route: object) -> Template | Callable[[Any], Any]:
    if isinstance(route, str):
        return Template(route)
    if not callable(route):
        raise InputError(f"expected a template such as 'POST /reports', or a function, not {route!r}")
    return route


def _takes_world(factory: object) -> bool:
    if not callable(factory):
        raise InputError(f"a Service needs a function that builds the application, not {factory!r}")
    required = [
        parameter
        for parameter in signature_of(factory).parameters.values()
        if parameter.default is parameter.empty and parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
    ]
    if len(required) > 1:
        raise InputError("a Service needs a function that builds a new application for each world, not an application")
    return bool(required)
