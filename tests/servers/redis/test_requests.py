"""A request that is read at a glance is the one that would be read word by word."""

import random

from elsewhen.adapters.servers.redis import commands
from elsewhen.adapters.servers.redis.resp import BadRequest, Requests, encode_request

WORDS = [b"", b"GET", b"key", b"\r\n", b"a\r\n$1\r\nb", b"*1\r\n", b"\n", b"\r", b"$3", b"x" * 5000]
NOISE = [b"", b"PING\r\n", b"*0\r\n", b"*-1\r\n", b"*01\r\n", b"*2\r\n$1\r\na\r\n", b"$", b"\n", b"0"]


def read_all(pieces, read):
    requests, found = Requests(), []
    try:
        for piece in pieces:
            requests.feed(piece)
            while words := read(requests):
                found.append((words, requests.unread))
    except BadRequest as error:
        found.append(str(error))
    return found


def test_any_bytes_cut_anywhere_give_the_same_commands():
    rng, glanced = random.Random(0), 0
    for _ in range(2000):
        data = b"".join(encode_request(rng.choices(WORDS, k=rng.randrange(1, 4))) for _ in range(rng.randrange(1, 4)))
        if rng.random() < 0.4:
            at = rng.choice([0, rng.randrange(len(data))])
            data = data[:at] + rng.choice(NOISE) + data[at + rng.randrange(2) :]
        cuts = sorted(rng.choices(range(len(data)), k=rng.randrange(3)))
        pieces = [data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        assert read_all(pieces, Requests.next) == read_all(pieces, Requests._word_by_word)
        glanced += bool(read_all(pieces, Requests._at_a_glance))
    assert glanced > 200


def test_a_key_that_is_remembered_reads_as_it_did_the_first_time():
    rng = random.Random(0)
    words = [b"".join(rng.choices([*WORDS, b"\xff", "é".encode(), b"0123abcd" * 4], k=3)) for _ in range(300)]
    plain = [commands._in_words.__wrapped__(word[: 4 * commands._LONGEST_KEY]) for word in words]
    assert [commands._readable(word) for word in words * 2] == plain * 2
