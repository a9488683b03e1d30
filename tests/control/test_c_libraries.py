import ctypes
import glob
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading

import pytest

import elsewhen as ew
from tests.control.subjects import doing, offered, search

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sockets inside C libraries are seen on Linux")


@pytest.fixture
def echo_in_c():
    """Return a function that makes one round trip on a socket of which Python knows nothing."""
    libc = ctypes.CDLL(None)

    def serve():
        with server.accept()[0] as peer:
            while data := peer.recv(1):
                peer.sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as server:
        thread = threading.Thread(target=serve)
        thread.start()
        host, port = server.getsockname()
        address = struct.pack("=H", socket.AF_INET) + struct.pack("!H", port) + socket.inet_aton(host) + bytes(8)
        descriptor = libc.socket(socket.AF_INET, socket.SOCK_STREAM, 0)
        assert libc.connect(descriptor, address, len(address)) == 0
        yield lambda: (libc.send(descriptor, b"x", 1, 0), libc.recv(descriptor, ctypes.create_string_buffer(1), 1, 0))
        libc.close(descriptor)
        thread.join()


def test_traffic_inside_a_c_library_is_an_escape(echo_in_c):
    report = search(doing(echo_in_c))
    assert report.outcome == "UNKNOWN"
    assert "a socket connection to 127.0.0.1" in report.summary
    assert search(doing(echo_in_c, "socket 127.0.0.1")).ok


def test_an_idle_socket_or_one_behind_an_effect_is_none(echo_in_c):
    assert search(doing(int)).ok
    assert search(lambda world: (world.spawn("p", world.effect("echo", echo_in_c)), world.run())).ok


@pytest.fixture(scope="module")
def postgres():
    programs = max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if programs is None:
        pytest.skip("PostgreSQL is not installed")
    folder, user = tempfile.mkdtemp(), "nobody" if os.geteuid() == 0 else None
    if user:
        shutil.chown(folder, user)

    def run(program, *arguments):
        command = [os.path.join(os.path.dirname(programs), program), "-D", f"{folder}/data", *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    run("initdb", "--no-sync", "--username=postgres", "--auth=trust")
    run("pg_ctl", "-o", f"-F -h '' -k {folder}", "-l", f"{folder}/log", "start")
    yield f"host={folder} user=postgres"
    run("pg_ctl", "-m", "immediate", "stop")
    shutil.rmtree(folder)


@pytest.mark.parametrize("when", ["before the world", "in the process"])
def test_libpq_is_an_escape(postgres, when):
    psycopg = pytest.importorskip("psycopg")
    with psycopg.connect(postgres, autocommit=True) as older:

        def query():
            if when == "before the world":
                older.execute("SELECT 1")
            else:
                psycopg.connect(postgres).close()

        report = search(doing(query))
        assert report.outcome == "UNKNOWN"
        assert ".s.PGSQL" in report.summary
        assert search(doing(query, *offered(report.summary))).ok


def test_the_body_may_check_its_results_over_a_connection(postgres):
    psycopg = pytest.importorskip("psycopg")
    with psycopg.connect(postgres, autocommit=True) as older:
        run = ew.replay(lambda world: (doing(int)(world), older.execute("SELECT 1")))
    assert run.ok
    assert ".s.PGSQL" in run.notes[0]
