import contextlib
import functools
import importlib
import itertools
import sys
from collections import deque

import fastapi
import httpx
import pytest
import sqlalchemy
from django.conf import LazySettings, global_settings
from sqlalchemy import orm
from werkzeug.datastructures import MultiDict

import elsewhen as ew
from tests.control.subjects import offered, search

SEEN = set()
COUNT = 0
IDS = itertools.count()
NESTED = {"recent": deque()}
REQUEST = httpx.Request("GET", "http://example.test")
APP = fastapi.FastAPI()
APP.state.seen, APP.state.total = set(), 0


class Registry:
    total = 0
    _recent = MultiDict()


class Worker:
    def __init__(self, world):
        self.world, self.seen = world, []

    def run(self):
        self.seen.append(1)
        self.world.store.read("s")

    __call__ = run


@functools.cache
def token(order):
    return object()


def count():
    global COUNT
    COUNT += 1


def with_a_default(seen=[]):  # noqa: B006
    seen.append(1)


def touching(touch):
    return lambda world: lambda: (touch(), world.store.read("s"))


def wrapped(world):
    worker = Worker(world)
    return lambda: worker.run()


KEPT = {
    "set": ("SEEN", touching(lambda: SEEN.add(object()))),
    "number": ("COUNT", touching(count)),
    "counter": ("IDS", touching(lambda: next(IDS))),
    "nested": ("NESTED", touching(lambda: NESTED["recent"].append(1))),
    "class attribute": ("Registry", touching(lambda: setattr(Registry, "total", Registry.total + 1))),
    "a library's object": ("REQUEST", touching(lambda: setattr(REQUEST, "method", object()))),
    "a library's container": ("Registry", touching(lambda: Registry._recent.add(object(), 1))),
    "a set in an app's state": ("APP", touching(lambda: APP.state.seen.add(object()))),
    "a number in an app's state": ("APP", touching(lambda: setattr(APP.state, "total", APP.state.total + 1))),
    "default": ("with_a_default", touching(with_a_default)),
    "cache": ("token", touching(lambda: token(1))),
    "bound method": ("Worker", lambda world: Worker(world).run),
    "callable": ("Worker", Worker),
    "partial": ("Worker", lambda world: functools.partial(Worker(world).run)),
    "method behind a lambda": ("Worker", wrapped),
}


def running(make, *allowed):
    def subject(world):
        if allowed:
            world.allow(*allowed)
        world.spawn("p", make(world))
        world.run()

    return subject


@pytest.mark.parametrize("kind", KEPT)
def test_memory_that_outlives_a_crash_is_noted_with_the_way_out(kind):
    name, make = KEPT[kind]
    report = search(running(make))
    assert report.ok
    assert any(name in note and "outlives its crash: " in note for note in report.notes)
    assert search(running(make, *offered(report.summary))).notes == ()


def test_without_a_crash_there_is_nothing_to_note():
    assert search(running(Worker), faults=["pause"]).notes == ()
    assert ew.replay(running(Worker)).notes == ()
    assert ew.replay(running(Worker), [ew.FaultDraw("crash")]).notes


def built_inside(world):
    return lambda: Worker(world).run()


def reset_on_exit(world):
    return lambda: (world.on_exit(SEEN.clear), SEEN.add(object()), world.store.read("s"))


def behind_an_effect(world):
    return world.effect("provider", lambda: SEEN.add(object()))


def in_a_closure(world):
    disk = []
    return touching(lambda: disk.append(1))(world)


def through_sqlalchemy(world):
    path = ew.fresh_database(world, "CREATE TABLE t (n)")

    def work():
        with ew.sql(world, sqlalchemy.create_engine(f"sqlite:///{path}")).begin() as connection:
            connection.execute(sqlalchemy.text("INSERT INTO t VALUES (1)"))

    return work


@pytest.mark.parametrize("make", [built_inside, reset_on_exit, behind_an_effect, in_a_closure, through_sqlalchemy])
def test_memory_that_dies_or_stands_for_the_outside_is_not(make):
    report = search(running(make))
    assert (report.outcome, report.notes) == ("PASS", ())


def test_a_package_is_a_library_wherever_it_was_installed(tmp_path, monkeypatch):
    (tmp_path / "vendored-1.dist-info").mkdir()
    (tmp_path / "vendored-1.dist-info/RECORD").write_text("vendored.py,,\n")
    monkeypatch.syspath_prepend(tmp_path)
    notes = {}
    for name in ("vendored", "beside_it"):
        (tmp_path / f"{name}.py").write_text("SEEN = []\ndef touch():\n    SEEN.append(1)\n")
        notes[name] = search(running(touching(importlib.import_module(name).touch))).notes
        del sys.modules[name]
    assert notes["vendored"] == ()
    assert "beside_it.SEEN" in notes["beside_it"][0]


@pytest.mark.parametrize("leaks", [False, True])
def test_what_a_framework_builds_on_first_use_is_not_memory(leaks, monkeypatch):
    class Base(orm.DeclarativeBase):
        pass

    class Item(Base):
        __tablename__ = "items"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)

    @contextlib.asynccontextmanager
    async def lifespan(app):
        app.state.this_lifes = []
        yield

    app = fastapi.FastAPI(lifespan=lifespan)
    app.state.every_lifes = []
    monkeypatch.setitem(globals(), "app", app)
    monkeypatch.setitem(globals(), "Item", Item)

    def subject(world):
        @app.post("/")
        def add():
            (app.state.every_lifes if leaks else app.state.this_lifes).append(1)
            with orm.Session(engine) as db, db.begin():
                db.add(Item())

        engine = sqlalchemy.create_engine(f"sqlite:///{ew.fresh_database(world)}")
        Base.metadata.create_all(engine)
        world.on_exit(app.router.routes.pop)
        web = ew.Service(lambda: app).start(world, "web")
        world.spawn("ann", lambda: web.client().post("/"))
        world.run()

    run = ew.replay(subject, [ew.FaultDraw("crash", process="web", event="COMMIT items")])
    assert run.draws
    assert offered(" ".join(run.notes)) == ["memory app"] * leaks


@pytest.mark.parametrize("leaks", [False, True])
def test_reading_lazy_settings_is_not_memory(leaks, monkeypatch):
    settings = LazySettings()
    settings.configure(global_settings, SEEN=[])
    monkeypatch.setitem(globals(), "settings", settings)
    seen = settings.SEEN
    report = search(running(touching(lambda: seen.append(1) if leaks else settings.TIME_ZONE)))
    assert offered(report.summary) == ["memory settings"] * leaks
