"""The cheaper ways of watching sockets, each against the plain one."""

import _socket
import socket
from contextlib import closing, nullcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import elsewhen as ew
from elsewhen.inner_seam import OwnSocket, unwatched
from elsewhen.world.run import trace_of
from elsewhen.world.runner import run_world, session
from elsewhen.world.setup import set_up
from elsewhen.world.uncontrolled.clients import _connecting
from elsewhen_stores.faults.injector import Faults


@settings(max_examples=20)
@given(st.lists(st.binary(min_size=1, max_size=200), min_size=1, max_size=4))
def test_our_own_socket_is_a_plain_one_that_is_not_watched(pieces):
    def echoed(sort, care):
        def talk():
            with care():
                for piece in pieces:
                    near.sendall(piece)
                    far.send(far.recv(1000))
                    heard.append(near.recv(1000))

        heard = []
        near, far = (sort(fileno=end.detach()) for end in _socket.socketpair())
        with closing(near), closing(far), session():
            run = run_world(set_up(lambda world: (world.spawn("talker", talk), world.run())), Faults())
        return heard, run.digest, trace_of(run).has_escaped

    quick = echoed(OwnSocket, nullcontext)
    assert quick == echoed(_socket.socket, unwatched)
    assert quick[::2] == (pieces, False)


@pytest.mark.parametrize("is_refused", [False, True])
def test_a_driver_that_names_its_socket_is_seen_as_if_all_were_listed(is_refused):
    def connect():
        if is_refused:
            raise ConnectionRefusedError
        with unwatched():  # as a C library would be
            opened.append(socket.create_connection(server.getsockname()))
        return opened[-1]

    def verdicts(has_fileno):
        def client():
            with pytest.raises(ConnectionRefusedError) if is_refused else nullcontext():
                _connecting("driver", connect, has_fileno=has_fileno)()

        return ew.replay(lambda world: (world.spawn("client", client), world.run())).verdicts

    opened = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        quick, plain = map(verdicts, (True, False))
    for link in opened:
        link.close()
    assert quick == plain
    assert quick[0].outcome is ew.Outcome.UNKNOWN
