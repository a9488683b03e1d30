"""A Django project under pytest-django, with the fixture that the manual shows."""

import pytest

from tests.conftest import ROOT
from tests.manual import blocks

SETTINGS = """
INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth", "library"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "library"}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
USE_TZ, TIME_ZONE = True, "UTC"
"""
MODELS = """
from django.db import models

class Loan(models.Model):
    book = models.TextField(unique=True)
    at = models.DateTimeField(auto_now_add=True)

class Letter(models.Model):
    book = models.TextField()
    is_sent = models.BooleanField(default=False)

class Shelf(models.Model):
    copies = models.IntegerField(default=5)
"""
DESK = """
import time
from django.db import transaction
from library.models import Letter, Loan, Shelf

def lend(book, has_outbox):
    with transaction.atomic():
        if Loan.objects.get_or_create(book=book)[1]:
            write = lambda: Letter.objects.create(book=book)
            write() if has_outbox else transaction.on_commit(write)

def post(send):
    while True:
        for letter in Letter.objects.filter(is_sent=False):
            send(letter.book)
            letter.is_sent = True
            letter.save()
        time.sleep(5)

@transaction.atomic
def take_a_copy(locks):
    shelf = (Shelf.objects.select_for_update() if locks else Shelf.objects).get()
    shelf.copies -= 1
    shelf.save()
"""
TESTS = """
import sys
import pytest
import elsewhen as ew
from django.core.cache import cache
from django.core.mail import send_mail
from library import desk
from library.models import Letter, Loan, Shelf

def lending(database, has_outbox):
    def subject(world):
        world.set_date("2026-03-01")
        database(world)
        sent = set()
        world.spawn("desk", desk.lend, "Emma", has_outbox)
        world.spawn("post", desk.post, world.effect("send", sent.add, key=str, idempotent=True))
        world.run(6)
        world.settle(11)
        assert Loan.objects.get().at.year == 2026
        assert sent == {"Emma"}
    return subject

def test_on_commit_loses_a_letter(database):
    (draw,) = ew.explore(lending(database, False), faults=["crash_after"], max_failures=1).failures[0].draws
    assert (draw.process, draw.event) == ("desk", "COMMIT library_loan")

def test_an_outbox_does_not(database):
    report = ew.explore(lending(database, True), budget=25, strategy="random")
    assert report.outcome is ew.Outcome.PASS, ew.explain(report)

def taking(world, database, locks):
    database(world)
    Shelf.objects.create()
    for name in "ab":
        world.spawn(name, desk.take_a_copy, locks)
    world.run()
    assert Shelf.objects.get().copies == 3

def test_an_update_is_lost(database):
    report = ew.explore(lambda world: taking(world, database, False), faults=["pause"], max_failures=1)
    assert report.failures[0].draws[0].kind == "pause"

def test_mail_and_the_cache_are_noted_though_the_orm_is_faulted(database):
    def notes(act):
        def subject(world):
            database(world)
            world.spawn("p", lambda: (Shelf.objects.count(), act()))
            world.run()
        return " ".join(ew.replay(subject).notes)
    assert "client django" in notes(lambda: cache.get("key"))
    assert "client django" in notes(lambda: send_mail("", "", "a@example.test", ["b@example.test"]))
    assert "client django" not in notes(int)

@ew.test(budget=10, faults=["pause", "crash", "reject"])
def test_not_under_a_lock(world, database):
    taking(world, database, True)
    assert DRIVER in sys.modules and ("psycopg" == DRIVER) == bool(sys.modules.get("psycopg"))
"""


@pytest.mark.parametrize("library", ["psycopg", "psycopg2"])
def test_a_project_gets_the_right_verdicts(pytester, library):
    (fixture,) = [block.body for block in blocks(ROOT / "docs/recipes.md") if block.file == "conftest.py"]
    hiding = "import sys; sys.modules['psycopg'] = None" if library == "psycopg2" else ""
    pytester.makeini("[pytest]\nDJANGO_SETTINGS_MODULE = settings\npythonpath = .")
    pytester.makeconftest(fixture)
    pytester.makepyfile(
        settings=hiding + SETTINGS,
        test_desk=f"DRIVER = {library!r}\n{TESTS}",
        **{"library/__init__": "", "library/models": MODELS, "library/desk": DESK},
    )
    pytester.runpytest_subprocess("-q").assert_outcomes(passed=5)
