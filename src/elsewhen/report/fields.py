"""Telling apart steps whose words are the same, by the fields in which they differ."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from elsewhen.report.sentences import clipped
from elsewhen.report.timeline import Moment

ABSENT = "(absent)"
_MOST_FIELDS, _MOST_NAME, _MOST_VALUE, _LEAD = 3, 40, 40, 8
_OWN_FIELDS = {"call": ("name", "key"), "decide": ("option",)}


def fields_of(moment: Moment) -> dict[str, str]:
    """Return each value in a step as JSON, under a name such as `items[0].sku`."""
    record, payload = moment.record, moment.record.payload
    if moment.sort in ("append", "receive", "read"):
        outer = {"(kind)": record.kind}
        if moment.sort == "append":
            has_id = record.id != f"{record.stream}:{record.version}"
            outer |= {"(stream)": record.stream} | ({"(id)": record.id} if has_id else {})
        return dict(_leaves(payload, "")) | {name: _json(value) for name, value in outer.items()}
    if moment.sort in ("fault", "life", "log"):
        return {}
    names = _OWN_FIELDS.get(moment.sort) or [name for name in payload if name != "process"]
    return dict(_leaves({name: payload[name] for name in names}, ""))


def differing_fields(moments: Sequence[Moment]) -> list[dict[str, str]]:
    """Return for each the first few fields in which they are not all alike. Long values are cut to where they part."""
    return differences(list(map(fields_of, moments)))


def differences(every: Sequence[Mapping[str, str]]) -> list[dict[str, str]]:
    """Do the same for any fields."""
    shown: list[dict[str, str]] = [{} for _ in every]
    for name in dict.fromkeys(name for fields in every for name in fields):
        texts = [fields.get(name, ABSENT) for fields in every]
        if len(set(texts)) == 1:
            continue
        start = _shared_length(texts) - _LEAD if max(map(len, texts)) > _MOST_VALUE else 0
        for fields, text in zip(shown, texts, strict=True):
            fields[name] = clipped(f"...{text[start:]}" if start > _LEAD else text, _MOST_VALUE)
        if len(shown[0]) == _MOST_FIELDS:
            break
    return shown


def fields_words(fields: Mapping[str, str]) -> str:
    return ", ".join(f"{_short(name)}={text}" for name, text in fields.items())


def distinctions(moments: Iterable[Moment]) -> dict[Moment, str]:
    """Return what to add, such as " [total=20]", to each moment that reads like another and is not the same."""
    alike: dict[str, list[Moment]] = {}
    for moment in moments:
        alike.setdefault(moment.words, []).append(moment)
    return {
        moment: f" [{fields_words(fields)}]"
        for group in alike.values()
        if len({each.deed for each in group}) > 1
        for moment, fields in zip(group, differing_fields(group), strict=True)
        if fields
    }


def _leaves(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and (value or not name):
        for key, each in value.items():
            yield from _leaves(each, f"{name}.{key}" if name else key)
    elif isinstance(value, list) and value:
        for at, each in enumerate(value):
            yield from _leaves(each, f"{name}[{at}]")
    else:
        yield name or "payload", _json(value)


def _shared_length(texts: Sequence[str]) -> int:
    first, last = min(texts), max(texts)
    return next((at for at, letter in enumerate(first) if letter != last[at]), len(first))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _short(name: str) -> str:
    return name if len(name) <= _MOST_NAME else f"...{name[3 - _MOST_NAME :]}"
