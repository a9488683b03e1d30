"""The part of a commit that is the same on every backend."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from elsewhen_spi.errors import Conflict, Fenced
from elsewhen_spi.values import Row, Write


def plan_rows(writes: Sequence[Write], now_ns: int, last_position: int, version_of: Callable[[str], int]) -> list[Row]:
    """Check expected versions and number the events. Call it inside the backend's write transaction."""
    rows: list[Row] = []
    versions: dict[str, int] = {}
    for stream, events, expected_version, time_ns, _ in writes:
        version = versions[stream] if stream in versions else version_of(stream)
        if expected_version is not None and expected_version != version:
            raise Conflict(stream, expected_version, version)
        if time_ns is None:
            time_ns = now_ns
        for event_id, kind, payload, meta in events:
            version += 1
            last_position += 1
            rows.append(
                (stream, version, last_position, time_ns, event_id or f"{stream}:{version}", kind, payload, meta)
            )
        versions[stream] = version
    return rows


def plan_tokens(writes: Sequence[Write], token_of: Callable[[str], int]) -> dict[str, int]:
    """Check fencing tokens, before `plan_rows`, and return the highest one for each stream that was shown one."""
    tokens: dict[str, int] = {}
    for stream, _, _, _, token in writes:
        if token is not None:
            highest = tokens[stream] if stream in tokens else token_of(stream)
            if token < highest:
                raise Fenced(stream, token, highest)
            tokens[stream] = token
    return tokens
