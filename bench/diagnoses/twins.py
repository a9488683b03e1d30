"""Buggy subjects written from the manual alone, each with a twin that `fixed=True` gives.

Each docstring has the cause and the harm, which were set down before the first run.
"""

import asyncio
import json
import os
import queue
import socket
import sqlite3
import threading
import time
import uuid

import cachetools
import filelock
import fsspec
import psycopg
import redis
import requests
import sqlalchemy as sa
import sqlite_utils
import tenacity

import elsewhen as ew
from bench.diagnoses.cases import Batch

BATCH = Batch()
case = BATCH.case

CUT_SHORT = "forgotten_follow_up", "landed_after_all"


@case(*CUT_SHORT)
def signup_welcome(world, fixed=False):
    """Store and effect. The user is recorded, then mailed; a restart sees the record and skips: the mail is lost."""
    mailed = set()
    mail = world.effect("mail", mailed.add, key=str, idempotent=True)

    def handle(record):
        user = record.payload["user"]
        is_new = not world.store.read(f"user-{user}")
        if is_new:
            world.store.append(f"user-{user}", ew.Event("Registered"))
        if is_new or fixed:
            mail(user)

    for user in ("ann", "bob"):
        world.store.append("signups", ew.Event("SignedUp", {"user": user}))
    world.spawn("accounts", lambda: world.store.subscribe("signups", handle))
    world.run()
    assert mailed == {"ann", "bob"}


@case("out_of_order", "duplicate_delivery")
def address_projection(world, fixed=False):
    """Store. A projection applies updates in the order of arrival: a late one overwrites the newer address."""
    row = {"version": 0}

    def project(record):
        if not fixed or record.version > row["version"]:
            row.update(version=record.version, city=record.payload["city"])

    def customer():
        for city in ("Oslo", "Lima"):
            if all(seen.payload["city"] != city for seen in world.store.read("moves")):
                world.store.append("moves", ew.Event("Moved", {"city": city}))
            world.sleep(1)

    world.spawn("projector", lambda: world.store.subscribe("moves", project))
    world.spawn("customer", customer)
    world.run()
    assert row["city"] == "Lima"


@case("blind_retry", "double_charge")
def refund_key_per_attempt(world, fixed=False):
    """tenacity. The idempotency key is made inside the retried function: a lost answer refunds twice."""
    refunds = {}
    refund = world.effect("refund", lambda order, key: refunds.setdefault(key, order), key=lambda order, key: order)

    @tenacity.retry(retry=tenacity.retry_if_exception_type(ew.Unavailable), wait=tenacity.wait_fixed(1))
    def give_back(order):
        refund(order, f"refund-{order}" if fixed else str(uuid.uuid4()))

    world.spawn("support", give_back, "o-1")
    world.run()
    assert list(refunds.values()) == ["o-1"]


@case()
def trip_without_undo(world, fixed=False):
    """Effects. When the hotel refuses, the trip is marked failed but the flight is never cancelled: it stays booked."""
    flights, hotels = set(), set()
    fly = world.effect("book_flight", flights.add, key=str, idempotent=True)
    cancel = world.effect("cancel_flight", flights.discard, key=str, idempotent=True)
    stay = world.effect("book_hotel", hotels.add, key=str, idempotent=True, faults=["reject"])

    def agent():
        if not world.store.read("trip"):
            fly("t1")
            try:
                stay("t1")
                world.store.append("trip", ew.Event("Booked"))
            except ew.Unavailable:
                if "t1" in hotels:
                    raise
                world.store.append("trip", ew.Event("Failed"))
        if fixed and "t1" not in hotels:
            cancel("t1")

    world.spawn("agent", agent)
    world.run()
    assert flights == hotels


@case(*CUT_SHORT)
def sms_marked_first(world, fixed=False):
    """sqlite-utils. A reminder is marked sent before it is sent: a crash or an error between the two loses it."""
    path = ew.fresh_database(
        world, "CREATE TABLE reminders (id INTEGER PRIMARY KEY, sent INT); INSERT INTO reminders VALUES (1, 0), (2, 0)"
    )
    texts = set()
    text = world.effect("sms", texts.add, key=str, idempotent=True)

    def cron():
        reminders = sqlite_utils.Database(sqlite3.connect(path))["reminders"]
        for row in list(reminders.rows_where("sent = 0")):
            if fixed:
                text(row["id"])
            reminders.update(row["id"], {"sent": 1})
            if not fixed:
                text(row["id"])

    world.spawn("cron", cron)
    world.run()
    assert texts == {1, 2}


@case(*CUT_SHORT)
def invoice_in_two_commits(world, fixed=False):
    """SQLAlchemy on SQLite. An invoice and its lines are committed apart: a crash leaves an invoice with no lines."""
    path = ew.fresh_database(world, "CREATE TABLE invoices (id INT); CREATE TABLE lines (invoice INT)")

    def billing():
        with sa.create_engine(f"sqlite:///{path}").connect() as db:
            if db.scalar(sa.text("SELECT count(*) FROM invoices")):
                return
            db.execute(sa.text("INSERT INTO invoices VALUES (1)"))
            if not fixed:
                db.commit()
            db.execute(sa.text("INSERT INTO lines VALUES (1)"))
            db.commit()

    world.spawn("billing", billing)
    world.run()
    assert ew.sql(world, path).execute("SELECT count(*) FROM lines").fetchone() == (1,)


@case("check_then_act")
def coupon_used_twice(world, fixed=False):
    """SQLite. Two requests check that a coupon is unused and then use it, with no transaction: it is redeemed twice."""
    path = ew.fresh_database(world, "CREATE TABLE redemptions (code TEXT, who TEXT)")

    def redeem(who):
        db = sqlite3.connect(path, isolation_level=None)
        if fixed:
            db.execute("BEGIN IMMEDIATE")
        if not db.execute("SELECT 1 FROM redemptions WHERE code = 'X'").fetchone():
            db.execute("INSERT INTO redemptions VALUES ('X', ?)", [who])
        db.commit()

    for who in ("ann", "bob"):
        world.spawn(who, redeem, who)
    world.run()
    assert ew.sql(world, path).execute("SELECT count(*) FROM redemptions").fetchone() == (1,)


@case("race_condition")
def cache_filled_after_invalidation(world, fixed=False):
    """cachetools and threads. A slow reader fills the cache after a writer has cleared it: the old price stays."""
    prices, served = {"tea": 3}, []
    load = world.effect("load_price", lambda: prices["tea"], idempotent=True, faults=["pause"])

    def shop():
        cache, lock, guard = cachetools.LRUCache(8), threading.Lock(), threading.Lock()

        @cachetools.cached(cache, lock=lock)
        def price():
            return load()

        def read():
            with guard if fixed else threading.Lock():
                return price()

        def reprice():
            time.sleep(1)
            with guard:
                prices["tea"] = 4
                price.cache_clear()

        threads = [threading.Thread(target=read), threading.Thread(target=reprice)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        served.append(price())

    world.spawn("shop", shop)
    world.run()
    assert served == [4]


@case("lock_order")
def locks_in_two_orders(world, fixed=False):
    """Threads. Two transfers take the two accounts' locks in opposite orders: they deadlock."""
    done = []

    def bank():
        locks = {"a": threading.Lock(), "b": threading.Lock()}

        def transfer(*names):
            first, second = sorted(names) if fixed else names
            with locks[first]:  # noqa: SIM117
                with locks[second]:
                    done.append(names)

        for names in ("ab", "ba"):
            threading.Thread(target=transfer, args=names).start()

    world.spawn("bank", bank)
    world.run()
    assert len(done) == 2


@case()
def task_done_skipped(world, fixed=False):
    """Threads. A worker skips task_done when an upload fails and is queued again: join waits for ever."""
    uploaded, finished = set(), []
    upload = world.effect("upload", uploaded.add, key=str, idempotent=True)

    def backup():
        files = queue.Queue()

        def work():
            while True:
                name = files.get()
                try:
                    upload(name)
                except ew.Unavailable:
                    files.put(name)
                    if not fixed:
                        continue
                files.task_done()

        threading.Thread(target=work, daemon=True).start()
        for name in "ab":
            files.put(name)
        files.join()
        finished.append(True)

    world.spawn("backup", backup)
    world.run()
    assert finished
    assert uploaded == {"a", "b"}


@case("race_condition")
def search_as_you_type(world, fixed=False):
    """asyncio. Each keystroke starts a search and shows its result: a slow early one overwrites the newest."""
    screen = {}

    async def find(text):
        await asyncio.sleep(0.05)
        return f"results for {text}"

    search = world.effect("search", find, key=str, idempotent=True)

    async def box():
        latest = None

        async def show(text):
            results = await search(text)
            if not fixed or text == latest:
                screen["results"] = results

        async with asyncio.TaskGroup() as group:
            for latest in ("c", "ca"):
                group.create_task(show(latest))
                await asyncio.sleep(0.2)

    world.spawn("box", box)
    world.run()
    assert screen["results"] == "results for ca"


@case("dropped_on_error")
def gather_hides_errors(world, fixed=False):
    """asyncio. gather(return_exceptions=True) is never looked at: a refused notification is silently lost."""
    told = set()

    async def push(user):
        told.add(user)

    notify = world.effect("notify", push, key=str, idempotent=True)

    async def announce():
        if not world.store.read("announced"):
            await asyncio.gather(notify("ann"), notify("bob"), return_exceptions=not fixed)
            world.store.append("announced", ew.Event("Done"))

    world.spawn("announcer", announce)
    world.run()
    assert told == {"ann", "bob"}


@case("partial_read")
def one_recv_one_message(world, fixed=False):
    """Sockets. The server takes one recv for one whole line: a split stores half a reading."""
    ew.network(world)
    readings = set()

    def collector():
        with socket.create_server(("0.0.0.0", 9000)) as server:
            while True:
                connection, _ = server.accept()
                with connection:
                    line = connection.makefile("rb").readline() if fixed else connection.recv(1024)
                    if line:
                        readings.add(line.strip())
                        connection.sendall(b"k")

    def sensor():
        while True:
            try:
                with socket.create_connection(("collector", 9000), timeout=5) as connection:
                    connection.sendall(b"temperature=21.5\n")
                    if connection.recv(1):
                        return
            except OSError:
                pass
            time.sleep(1)

    world.spawn("collector", collector)
    world.spawn("sensor", sensor)
    world.run(20)
    world.settle(60)
    assert readings == {b"temperature=21.5"}


@case("check_then_act")
def tags_without_etag(world, fixed=False):
    """requests. Two clients GET a document, add a tag and PUT it back with no If-Match: one's tag is lost."""
    document = {"tags": [], "etag": 0}

    def api(environ, start_response):
        if environ["REQUEST_METHOD"] == "PUT":
            if environ.get("HTTP_IF_MATCH", str(document["etag"])) != str(document["etag"]):
                start_response("412 Precondition Failed", [])
                return [b""]
            document.update(tags=json.load(environ["wsgi.input"]), etag=document["etag"] + 1)
        start_response("200 OK", [("ETag", str(document["etag"]))])
        return [json.dumps(document["tags"]).encode()]

    def tag(name):
        while True:
            got = requests.get("http://wiki.example/tags", timeout=5)
            headers = {"If-Match": got.headers["ETag"]} if fixed else {}
            tags = sorted({*got.json(), name})
            if requests.put("http://wiki.example/tags", json=tags, headers=headers, timeout=5).ok:
                return

    def later(name):
        time.sleep(1)
        tag(name)

    ew.network(world).serve("http://wiki.example", api)
    world.spawn("ann", tag, "red")
    world.spawn("bob", later, "blue")
    world.run(20)
    world.settle(60)
    assert document["tags"] == ["blue", "red"]


@case("torn_write")
def settings_rewritten_in_place(world, fixed=False):
    """fsspec. Settings are rewritten with mode "w": a crash leaves an empty file, which the next start cannot parse."""
    path = ew.disk(world) / "settings.json"
    path.write_text('{"theme": "light"}')

    def app():
        with fsspec.open(str(path), "r") as file:
            settings = json.load(file)
        target = path.with_suffix(".new") if fixed else path
        with fsspec.open(str(target), "w") as file:
            json.dump({**settings, "theme": "dark"}, file)
            file.flush()
            os.fsync(file.fileno())
        if fixed:
            os.replace(target, path)

    world.spawn("app", app)
    world.run()
    assert json.loads(path.read_text())["theme"] in ("light", "dark")


@case("stuck_lock")
def marker_file_lock(world, fixed=False):
    """filelock. A job is guarded by a marker file that a crash leaves behind: no later run ever gets in."""
    folder = ew.disk(world)
    reports = set()
    publish = world.effect("publish", reports.add, key=str, idempotent=True)

    def nightly():
        while True:
            try:
                if fixed:
                    with filelock.FileLock(folder / "job.lock", timeout=0):
                        return publish("monday")
                (folder / "job.lock").touch(exist_ok=False)
            except (filelock.Timeout, FileExistsError):
                time.sleep(10)
                continue
            try:
                return publish("monday")
            finally:
                (folder / "job.lock").unlink()

    world.spawn("nightly", nightly)
    world.run(30)
    world.settle(120)
    assert reports == {"monday"}


@case("isolation_anomaly")
def last_admin_removed(world, fixed=False):
    """psycopg. Two admins each see that another remains and resign, at repeatable read: write skew leaves none."""
    url = ew.postgres(
        world, "CREATE TABLE members (name text, admin bool); INSERT INTO members VALUES ('ann', true), ('bob', true)"
    )

    def resign(name):
        with psycopg.connect(url) as db:
            db.isolation_level = (
                psycopg.IsolationLevel.READ_COMMITTED if fixed else psycopg.IsolationLevel.REPEATABLE_READ
            )
            query = "SELECT name FROM members WHERE admin ORDER BY name" + (" FOR UPDATE" if fixed else "")
            if len(db.execute(query).fetchall()) > 1:
                db.execute("UPDATE members SET admin = false WHERE name = %s", [name])

    for name in ("ann", "bob"):
        world.spawn(name, resign, name)
    world.run()
    with psycopg.connect(url) as db:
        assert db.execute("SELECT count(*) FROM members WHERE admin").fetchone() == (1,)


@case(*CUT_SHORT, "stuck_lock")
def job_stuck_in_running(world, fixed=False):
    """psycopg. A job is committed as running, and nothing takes such jobs back: after a crash it is never done."""
    url = ew.postgres(world, "CREATE TABLE jobs (id int, state text); INSERT INTO jobs VALUES (1, 'queued')")
    rendered = set()
    render = world.effect("render", rendered.add, key=str, idempotent=True)

    def worker():
        with psycopg.connect(url) as db:
            while job := db.execute("UPDATE jobs SET state = 'running' WHERE state = 'queued' RETURNING id").fetchone():
                if not fixed:
                    db.commit()
                render(job[0])
                db.execute("UPDATE jobs SET state = 'done' WHERE id = %s", job)
                db.commit()

    world.spawn("worker", worker)
    world.run()
    assert rendered == {1}


@case(*CUT_SHORT)
def rate_limit_without_expiry(world, fixed=False):
    """redis-py. INCR and EXPIRE are sent apart: a crash between them leaves a counter that never expires."""
    url = ew.redis(world)

    def login():
        client = redis.Redis.from_url(url)
        if fixed:
            client.pipeline().incr("attempts:ann").expire("attempts:ann", 60, nx=True).execute()
        elif client.incr("attempts:ann") == 1:
            client.expire("attempts:ann", 60)

    world.spawn("web", login)
    world.run()
    world.settle(120)
    assert not redis.Redis.from_url(url).exists("attempts:ann")


@case("two_lease_owners")
def lock_outlived(world, fixed=False):
    """redis-py's Lock. A holder stalls past the lock's timeout and still writes: the other's deposit is overwritten."""
    url = ew.redis(world)

    def deposit(name):
        client = redis.Redis.from_url(url)

        def add(pipe):
            names = json.loads(pipe.get("ledger") or "[]")
            if fixed:
                pipe.multi()
            pipe.set("ledger", json.dumps(sorted({*names, name})))

        with client.lock("ledger-lock", timeout=5, sleep=1, raise_on_release_error=False):
            if fixed:
                client.transaction(add, "ledger")
            else:
                add(client)

    for name in ("ann", "bob"):
        world.spawn(name, deposit, name)
    world.run()
    assert json.loads(redis.Redis.from_url(url).get("ledger")) == ["ann", "bob"]
