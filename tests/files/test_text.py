import codecs

import pytest

from elsewhen_files.text import decode_text, read_text
from elsewhen_spi import InputError

TEXT = "name: Zoë\nprice: 5 €\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_every_unicode_form_gives_the_same_text(encoding, mark, ending):
    assert decode_text((mark + TEXT.replace("\n", ending)).encode(encoding)) == TEXT


def test_windows_1252_is_the_fallback():
    assert decode_text(TEXT.encode("cp1252")) == TEXT


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(
    "text", ["name: 5 €\nprice: 5\n", "t;v\n1;é\n2;3\n", "\x1b[31mERROR\x1b[0m ±½", "# coding: koi8-r é"]
)
def test_data_that_is_unlike_prose_is_not_misread(text, encoding):
    assert decode_text(text.encode(encoding)) == text


def test_utf_32_is_read_where_utf_16_looks_as_likely():
    assert decode_text("😀 ok\x1b[0m".encode("utf-32-le")) == "😀 ok\x1b[0m"


def test_line_ends_can_be_kept():
    assert decode_text(b"a\r\nb\r", keep_newlines=True) == "a\r\nb\r"


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        ("é\n".encode() + "é\n".encode("cp1252"), 2, "mixes encodings"),
        ("é\n".encode("cp1252") + "é\n".encode(), 1, "mixes encodings"),
        (codecs.BOM_UTF8 + b"a\n\xe9", 2, "not valid UTF-8"),
        ("a\nbc".encode("utf-16")[:-1], 2, "cut short"),
        (b"one line\nand a\0stray zero byte", 2, "NUL"),
        (codecs.BOM_UTF8 + b"ab\n" + "appended\n".encode("utf-16"), 2, "mixes encodings"),
        (b"a\n\x81", 2, "0x81"),
        (b"SQLite format 3\0 and so on, for a while", 1, "not text"),
    ],
)
def test_what_would_be_garbled_is_refused(data, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        decode_text(data, "notes.txt")
    assert (caught.value.path, caught.value.line) == ("notes.txt", line)


def test_the_limit_is_inclusive(tmp_path):
    path = tmp_path / "five"
    path.write_text("12345")
    assert read_text(path, limit=5) == "12345"
    with pytest.raises(InputError, match="limit of 4 bytes"):
        read_text(path, limit=4)


@pytest.mark.parametrize(("name", "cause"), [("absent", "no such file"), (".", "a folder"), ("a\0b", "cannot be read")])
def test_a_path_that_cannot_be_read_is_named(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        read_text(tmp_path / name)


def test_the_end_of_file_mark_is_dropped():
    assert decode_text(b"a: 1\r\n\x1a") == "a: 1\n"
