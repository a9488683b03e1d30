"""What a name says about the value under it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache

from elsewhen.adapters.redaction.shapes import looks_random

LONGEST_NAME = 100


class Risk(IntEnum):
    """Which values to hide."""

    NONE = 0
    IF_RANDOM = 1
    UNLESS_NUMBER = 2
    ALWAYS = 3

    def hides(self, value: str) -> bool:
        if self is Risk.IF_RANDOM:
            return looks_random(value)
        if self is Risk.UNLESS_NUMBER:
            return not _QUANTITY.fullmatch(value)
        return self is Risk.ALWAYS


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile("|".join(words.split()))


_QUANTITY = re.compile(r"\s*+(?:-?\d{1,13}(?:\.\d++)?(?:[eE][+-]?\d{1,3})?|true|false|null)\s*+")
_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_WORDING = re.compile(r"(?:(?:[a-z]{2,}+|[A-Z]{2,}(?![a-z]))?(?:[A-Z][a-z]{2,}+)*+(?:[A-Z]{3,}+s?)?|[A-Za-z])\d*+")
# Short words count only when they stand alone, while stems count anywhere in a name.
_SECRET_WORD = _any_of("o?auths? pass pws? pwds? psw pswd pins? [th]?otps? jwts? sid sigs? hmac cvv cvc creds? psk")
_PASSWORD = "pass(?:wor[dt]|wd|phrase|code)"
_SECRET_STEM = _any_of(
    f"""{_PASSWORD} authori[sz]ation authentication assertion bearer cookie credential csrf xsrf secret(?!ar[iy])
    sess(?:ion|id) signature token(?!s|i[sz]) cardnumber codeverifier mnemonic saml(?:response|request|art)
    (?:seed|recovery)(?:phrase|word) securityanswer
    (?:access|refresh|auth|api|device|push|reset)tokens
    (?:api|app|access|private|priv|client|licen[cs]e|master|signing|subscription|functions|encryption|ssh)key
    (?:recovery|backup|mfa|2fa|twofactor|auth|verification|verify|confirmation|reset|access|security)code
    (?:sms|device|activation|login|onetime|unlock)code"""
)
_SECRET_ENDING = re.compile(rf"(?:{_SECRET_STEM.pattern}|tokens|sessionid)(?:e?s|hash|string|value)?\d*\Z")
_PASSWORD_ENDING = re.compile(rf"(?:{_PASSWORD}|pwd)\Z")
_HARMLESS = re.compile("(?:idempotency|page|pagination|continuation)token")
_ORDINARY_KEY = _any_of(
    """idempotency idempotence idempotent dedup dedupe deduplication request correlation partition sort range hash row
    primary foreign unique natural business composite shard routing cache lookup index group object file storage s
    bucket parameter tag field attribute property column item entity record message event order issue project task job
    customer translation flag feature metric config setting start end next last evaluated public pub parent source"""
)
_MEASURE = _any_of(
    "count total limit length size ttl timeout duration age seconds minutes days ms used usage budget at"
)
_BOUND = _any_of("max min num total")
_DESCRIPTION = _any_of("type kind name method scheme status state at expiry expires algorithm provider mode model")


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def is_wording(text: str) -> bool:
    """Whether text is spelled as a name is. A random id holds short words such as `pw` by chance."""
    if _SECRET_STEM.search(_squeezed(text)):
        return True
    return all(map(_WORDING.fullmatch, re.split(r"[\W_]+", text))) and not looks_random(text)


class Names:
    """The built-in rules, with the names that a user adds to them and takes from them."""

    def __init__(self, redact: Iterable[str] = (), keep: Iterable[str] = ()) -> None:
        self._chosen = {_squeezed(name): Risk.ALWAYS for name in redact} | {_squeezed(name): Risk.NONE for name in keep}
        self._remembered = lru_cache(maxsize=4096)(self._risk)
        self._remembered_label = lru_cache(maxsize=4096)(self._is_label)

    def risk(self, name: str, in_url: bool = False) -> Risk:
        return (self._remembered if len(name) <= LONGEST_NAME else self._risk)(name, in_url)

    def is_kept(self, name: str) -> bool:
        return self._chosen.get(_squeezed(name)) is Risk.NONE

    def is_label(self, text: str) -> bool:
        """Whether text that may be anything names a credential: `db_password` does, `password_changed` does not."""
        return 1 < len(text) <= LONGEST_NAME and self._remembered_label(text)

    def is_password(self, name: str) -> bool:
        return self.is_label(name) and _PASSWORD_ENDING.search(name.lower()) is not None

    def _is_label(self, text: str) -> bool:
        if text.count(" ") > 3 or "=" in text or "://" in text or self.risk(text) < Risk.UNLESS_NUMBER:
            return False
        squeezed, last = _squeezed(text), "".join(words_of(text)[-1:])
        if squeezed in self._chosen or _SECRET_ENDING.search(squeezed):
            return True
        return (last in ("key", "keys") or _SECRET_WORD.fullmatch(last) is not None) and is_wording(text)

    def _risk(self, name: str, in_url: bool) -> Risk:
        squeezed, words = _squeezed(name), words_of(name)
        if squeezed in self._chosen:
            return self._chosen[squeezed]
        if any(self._chosen.get(_squeezed(step)) is Risk.ALWAYS for step in re.split(r"[.\[]", name)):  # user[ssn]
            return Risk.ALWAYS
        if in_url and squeezed in ("key", "code"):  # API keys and OAuth grants
            return Risk.ALWAYS
        if not words:
            return Risk.NONE
        if _SECRET_STEM.search(_HARMLESS.sub("", squeezed)) or any(map(_SECRET_WORD.fullmatch, words)):
            if len(words) > 1 and _DESCRIPTION.fullmatch(words[-1]):
                return Risk.IF_RANDOM
            is_measure = _MEASURE.fullmatch(words[-1]) or _BOUND.fullmatch(words[0]) or words[-2:] == ["expires", "in"]
            return Risk.UNLESS_NUMBER if is_measure else Risk.ALWAYS
        if "tokens" in squeezed:  # a list of credentials, or a count
            return Risk.UNLESS_NUMBER if "tokens" in words or squeezed.endswith("tokens") else Risk.ALWAYS
        if words[-1] in ("key", "keys") and len(words) > 1:
            return Risk.NONE if _ORDINARY_KEY.fullmatch(words[-2]) else Risk.UNLESS_NUMBER
        if len(words) > 1 and words[-2] == "key" and words[-1] in ("value", "data", "material", "hex", "base"):
            return Risk.IF_RANDOM
        if squeezed.endswith(("key", "keys", "ticket", "tickets")) or squeezed in ("code", "codes"):
            return Risk.NONE if _ORDINARY_KEY.fullmatch(squeezed.removesuffix("key")) else Risk.IF_RANDOM
        return Risk.NONE


def _squeezed(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
