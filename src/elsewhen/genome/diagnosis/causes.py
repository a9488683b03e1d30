"""What each diagnosis means, and its usual fix for each sort of system."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class Cause(NamedTuple):
    meaning: str
    fix: str
    """It holds for any system that has no fix of its own."""
    fixes: Mapping[str, str]
    atomic_fixes: Mapping[str, str]
    """They hold only if all the steps concerned are on that one system."""

    def fix_for(self, system: str, *, can_be_atomic: bool) -> str:
        fix = self.fixes.get(system, self.fix)
        return self.atomic_fixes.get(system, fix) if can_be_atomic else fix


def _cause(meaning: str, fix: str, atomic: Mapping[str, str] | None = None, /, **fixes: str) -> Cause:
    return Cause(meaning, fix, _by_system(**fixes), _by_system(**atomic or {}))


def _by_system(*, sql: str | None = None, **fixes: str) -> dict[str, str]:
    return ({} if sql is None else {"postgres": sql, "sqlite": sql}) | fixes


_ONCE = "Make the repeat harmless: pass an idempotency key that is the same on every attempt, and have it honoured."
_ONCE_BY_SYSTEM = {
    "store": "Commit the write together with its record, or append with the expected version, so it cannot land twice.",
    "sql": "Commit the change in one transaction with a row that has the work's id under a unique constraint.",
    "redis": "Make the change and mark the work's id as done in one script, which does nothing if the mark is there.",
    "http": "Send an Idempotency-Key that is the same on every attempt, or PUT to an id that the client chooses.",
    "socket": "Give each message an id that is the same on every attempt, and have the receiver ignore repeats.",
    "file": "Give each entry an id, and on recovery skip those that the file has already; or replace the whole file.",
}
_LOCK = "Do the check and the act under one lock."

REPEATS = ("double_charge", "double_charge_by_reject", "blind_retry")
LOSSES = ("forgotten_follow_up", "landed_after_all", "dropped_on_error", "dropped_on_shutdown", "stuck_lock")
"""The causes whose harm is not a repeat, though recovery may well repeat something."""
NO_REPEATS = (*LOSSES, "torn_write")

CAUSES = {
    "double_charge": _cause(
        "A process dies after doing something and before recording it, so recovery does it again.",
        _ONCE,
        **_ONCE_BY_SYSTEM,
    ),
    "double_charge_by_reject": _cause(
        "An error comes after something is done and before it is recorded, so the retry does it again.",
        _ONCE,
        **_ONCE_BY_SYSTEM,
    ),
    "blind_retry": _cause(
        "An operation works but its answer is lost, and the retry does it again.",
        _ONCE,
        **_ONCE_BY_SYSTEM | {"store": "Retry with the expected version, so that the write cannot land again."},
    ),
    "forgotten_follow_up": _cause(
        "A process dies between two steps, and nothing makes recovery do the second, so that work is lost.",
        "Keep a durable record of what is still owed until it is done, and have recovery finish it.",
        {
            "store": "Commit both steps together, or drive the second from the log and mark it done only afterwards.",
            "sql": "Put both steps in one transaction, or keep a row for what is owed until it is done, and retry"
            " such rows.",
            "redis": "Do both steps in one MULTI or script. If work comes between them, keep it in Redis until it is"
            " done (LMOVE, or a stream with XACK), and requeue what a dead process held.",
            "file": "Make the change take effect in one rename, or have start-up finish what it finds half done.",
        },
        store="Drive the second step from the log, make it safe to repeat, and mark it done only afterwards.",
        sql="Keep a row for what is owed, as in an outbox. Mark it done only afterwards, and retry rows that are not.",
        redis="Mark work as done only afterwards. Keep it in Redis until then (LMOVE, or a stream with XACK), and"
        " requeue what a dead process held.",
        file="Keep a file for what is owed until it is done, and have start-up finish what it finds half done.",
    ),
    "landed_after_all": _cause(
        "An operation works but its answer is lost, and the system goes on as if it had not happened.",
        "Treat an error as an unknown outcome: find out what happened, and finish or undo it.",
        store="After an error, read the stream to see whether the write landed, and drive what follows from the log.",
        sql="After an error at a commit, look for the row by an id of your own before you retry, undo or move on.",
        redis="Leave a trace that a retry can find and take for its own, such as your token or a list of work in hand.",
        http="After a timeout or a reset, ask for the outcome by an id of your own before you undo or move on.",
    ),
    "dropped_on_error": _cause(
        "An operation fails, and the process moves on without it, so that work is lost.",
        "Retry it or let the error out, and change nothing else, such as a cursor or a pending list, until it works.",
    ),
    "recovery_gives_up": _cause(
        "Recovery from a crash meets an error, and does not try again.", "Retry recovery until it succeeds."
    ),
    "restart_fails": _cause(
        "A process dies part way, and its restart raises on a step that was done already.",
        "Make each step safe to run again, or check whether it was done.",
        {
            "sql": "Put the steps in one transaction, or make each safe to run again (ON CONFLICT, IF NOT EXISTS).",
            "store": "Commit the steps together, or take a conflict with your own earlier write for success.",
        },
        sql="Make each step safe to run again (ON CONFLICT, IF NOT EXISTS).",
        store="Take a conflict with your own earlier write for success.",
        file="Have start-up accept or clear what an earlier run left, as with exist_ok=True.",
    ),
    "stuck_lock": _cause(
        "A lock or claim is taken and never given back, and nothing makes it expire.",
        "Make it a lease that expires, and that its holder renews.",
        redis="Take the lock and set its expiry in one command: SET key token NX PX.",
        postgres="Use a lock that ends with the connection (FOR UPDATE, advisory), or give the row an expiry.",
        sqlite="Hold a transaction in place of the flag (BEGIN IMMEDIATE), or give the row an expiry.",
        file="Use flock, which the system frees when its holder dies, in place of a file's existence.",
    ),
    "dropped_on_shutdown": _cause(
        "On SIGTERM a process stops with work in hand, and that work is lost.",
        "Have the handler only stop the taking of new work. Finish, flush or hand back what is in hand, then exit.",
    ),
    "torn_write": _cause(
        "A file is left part-written, and is then taken for whole.",
        "Write a temporary file, fsync it and rename it into place. In a log, checksum records and drop a torn tail.",
    ),
    "unsynced_write": _cause(
        "A change to a file is relied on before it is synced, and a power loss takes it.",
        "Flush and fsync a file before you rename it or acknowledge it. After creating or renaming, fsync the folder.",
    ),
    "duplicate_delivery": _cause(
        "A message arrives twice, and the copy is handled as if it were new.",
        "Keep the id or version of each message with its result, and ignore one that has been handled.",
    ),
    "out_of_order": _cause(
        "A message is overtaken by a later one, and the receiver relies on their order.",
        "Number the messages. Hold back one that is early, or ignore one that is older than what you have.",
        store="Use one stream with ordered=True, or keep each entity's version and ignore a message that is not newer.",
    ),
    "late_correction": _cause(
        "A decision is made on a report whose correction is still on its way.",
        "Give a report time to be corrected before it counts, or ask for a second, independent sign.",
    ),
    "lost_wakeup": _cause(
        "Any message makes up for earlier ones, but the last is lost and nothing follows it.",
        "Poll as well as listening, so that a lost signal costs only time.",
    ),
    "lost_message": _cause(
        "A message is lost, and nothing notices or sends it again.",
        "Have each message acknowledged, and send it again until it is.",
        store="Keep a cursor, and read the stream from it now and then and whenever the versions show a gap.",
    ),
    "silent_feed": _cause(
        "A subscription ends without a word, and the subscriber takes the silence for no news.",
        "Expect heartbeats or compare your cursor with the stream, and subscribe again when you fall behind.",
    ),
    "unchecked_message": _cause(
        "A message is damaged on its way, and the receiver does not cope with that.",
        "Validate or checksum each message, and fetch or set aside one that fails.",
    ),
    "partial_read": _cause(
        "A message comes in two reads, and the first is taken for all of it.",
        "Frame messages by a length or a delimiter, and read until a whole one has come.",
    ),
    "stale_reply": _cause(
        "A client gives up on a request, and takes its late reply for the answer to the next.",
        "Close a connection whose request timed out or was cancelled, or match replies to requests by an id.",
    ),
    "stale_read": _cause(
        "A read misses the newest writes, as a replica's may, and is trusted.",
        "Read from the primary, retry until the version that you need is there, or write with the expected version.",
    ),
    "skipped_commit": _cause(
        "A write becomes visible after a later one, when a reader's cursor has passed it.",
        "Hold the cursor at a gap in the positions until the gap is filled.",
    ),
    "clock_steps_back": _cause(
        "The wall clock steps back, and the system relies on it.",
        "Measure time with time.monotonic(), and order things by a counter. Between machines, use one clock.",
    ),
    "clock_jumps_ahead": _cause(
        "The wall clock jumps ahead, and the system relies on it.",
        "Measure time with time.monotonic(), and order things by a counter. Between machines, use one clock.",
    ),
    "two_lease_owners": _cause(
        "A lease runs out while its holder is held up, another takes over, and both do the work.",
        "Give each lease a rising token, and have whatever it guards refuse an older one.",
        store="Fence each write with the lease's token, so that the store refuses a former owner.",
        redis="Check the lock's token and write in one script, and release it only if it is still yours.",
        sql="Make each write conditional on still owning the lease, in the same statement, and check the row count.",
    ),
    "split_brain": _cause(
        "A process is taken for dead and another takes its place, while the first carries on.",
        "Number each takeover, and have what they write to refuse an older number; or act only with a majority.",
    ),
    "check_then_act": _cause(
        "A process acts on what it has read, after another has changed it.",
        _LOCK,
        {
            "postgres": "Check and change in one statement (UPDATE ... WHERE, ON CONFLICT), or lock the row with FOR"
            " UPDATE.",
            "sqlite": "Check and change in one statement (UPDATE ... WHERE, ON CONFLICT), or begin with BEGIN"
            " IMMEDIATE.",
            "redis": "Use one atomic command (INCR, SET NX) or a script, or WATCH the key and write in MULTI.",
            "http": "Make the write conditional on the version that you read (ETag and If-Match), and retry on 412.",
        },
        store="Append with the version that you read as expected_version, and start again on a conflict. If you act"
        " elsewhere, claim the work that way first, or pass that version along.",
        postgres="Lock the row (FOR UPDATE) until you have acted, or claim the work first with an UPDATE ... WHERE.",
        sqlite="Hold BEGIN IMMEDIATE until you have acted, or claim the work first with an UPDATE ... WHERE.",
        redis="Hold a lock until you have acted, or claim the work first with one atomic command (SET NX).",
        file="Hold a lock (flock) from the read to the write.",
    ),
    "isolation_anomaly": _cause(
        "A transaction writes on the strength of a read that another has outdated: a lost update or write skew.",
        "Lock what you read (FOR UPDATE), add a constraint, or run at SERIALIZABLE and retry on failure.",
    ),
    "seen_half_done": _cause(
        "Another process looks between two writes, and finds the first without the second.",
        "Make both visible at once, or write the data before whatever announces it.",
        {
            "store": "Commit both writes together, or append the data before whatever announces it.",
            "sql": "Put both writes in one transaction.",
            "redis": "Put both writes in one MULTI, or write the data before whatever announces it.",
        },
        sql="Announce a change only after it has committed, as from an outbox.",
        file="Write a temporary file and rename it into place, before whatever announces it.",
    ),
    "race_condition": _cause(
        "The outcome depends on which of two processes, threads or tasks goes first.",
        "Make the steps that belong together atomic, or wait for the other's step instead of assuming its order.",
        threads="Hold one lock across the steps that belong together. Test a wait's condition under its lock, and"
        " clear an event before you look for work.",
        tasks="Hold an asyncio.Lock across the awaits that belong together, or check again after each.",
    ),
    "lock_order": _cause(
        "Two parties each hold what the other waits for.",
        "Take locks in one fixed order, and hold none while you wait for another thread.",
        postgres="Lock rows in one fixed order (ORDER BY ... FOR UPDATE), and retry on a deadlock.",
    ),
}
