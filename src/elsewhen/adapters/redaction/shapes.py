"""Credentials that show what they are, whatever they are called."""

from __future__ import annotations

import re

_PREFIXED = r"""
    (?:[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt)-|xox[a-z]-|xapp-\d-|AIza|GOCSPX-|ya29\.
      |sk-(?:proj|ant|svcacct|admin|or)-|pypi-Ag|dckr_pat_|do[opr]_v1_|shp(?:at|ca|pa|ss)_|sq0(?:atp|csp)-|hv[sbr]\.
      |lin_api_|sntry[su]_|glsa_|PMAK-|ATATT3|xkeysib-|AGE-SECRET-KEY-1)[\w-]{16,}+
    |(?:sk-|hf_|npm_|gsk_|r8_|xai-|pplx-|ntn_|sbp_)[A-Za-z0-9]{30,}+[\w-]*+
    |(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])
    |SG\.[\w-]{22}\.[\w-]{20,}+
"""
SECRET = re.compile(
    rf"""
    \ABasic\ [\w+/=]{{8,}}+\Z
    |(?i:\bbearer)\ (?![a-z]++(?:[ .,]|\Z))[\w.~+/=-]{{8,}}+|\ABearer\ [a-z]{{8,}}+\Z
    |(?<![A-Za-z0-9])(?:{_PREFIXED})
    |(?s:-----BEGIN\ [A-Z0-9 ]{{0,20}}PRIVATE\ KEY.*|PuTTY-User-Key-File-.*)
    |(?<![\w-])eyJ[\w-]++\.[\w-]*+(?:\.[\w-]*+){{1,3}}  # a JWT, signed or encrypted
    |\$(?:2[aby]|argon2(?:id|i|d)|scrypt)\$[\w$./+=,]{{20,}}+  # a password's hash
    |(?<!\d)\d{{8,10}}:AA[\w-]{{30,}}+  # a Telegram bot
    |(?<=hooks\.slack\.com/services/)[\w/]++|(?<=discord\.com/api/webhooks/)[\w/-]++
    |(?<=://)(?:[^/?\#\s]+|[^/?\#\s:\[]*+:(?!\d++[/?\#])(?:(?!://)\S)*)(?=@)  # the user and password of a URL
    |(?:(?<=\s-u\ )|(?<=\s--user\ ))[^\s:]++:\S++  # and of a command
    """,
    re.VERBOSE,
)

_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_RUN = re.compile(r"[A-Za-z0-9]+")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def looks_random(text: str) -> bool:
    """Whether text holds something that was generated, rather than made of words and small numbers."""
    return len(text) >= 12 and any(map(_is_random, text.split()))


def _is_random(word: str) -> bool:
    pieces = _PIECE.findall(word)
    changes = len(pieces) - len(_RUN.findall(word))  # between digits, capitals and small letters
    return (
        (len(word) >= 12 and changes >= max(4, len(word) // 7))
        or any(len(piece) >= 20 for piece in pieces)
        or _UUID.search(word) is not None
    )
