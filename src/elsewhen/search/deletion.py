"""Delta debugging."""

from __future__ import annotations

from collections.abc import Callable

from elsewhen_stores.faults.draws import Draws


def delete_down(draws: Draws, still_fails: Callable[[Draws], Draws | None]) -> Draws:
    """Return a list from which no single draw can be removed.

    `still_fails` returns the draws that fired if the failure persists, and otherwise None.
    """
    width = max(len(draws) // 2, 1)
    while draws:
        before, end = len(draws), len(draws)
        while end > 0:  # from the back, since a late draw never takes away an earlier one's point
            start = max(end - width, 0)
            if (shorter := still_fails(draws[:start] + draws[end:])) is not None:
                draws = shorter
            end = min(start, len(draws))
        if width == 1 and len(draws) == before:
            break
        width = max(min(width, len(draws)) // 2, 1)
    return draws
