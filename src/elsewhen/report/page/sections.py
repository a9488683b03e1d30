"""The parts of a page that need no script, in the order in which they are read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from elsewhen.report.page import data, summary
from elsewhen.report.page.cases import Case, Origin
from elsewhen.report.page.history import witness_chart
from elsewhen.report.page.markup import Content, Markup, joined, tag
from elsewhen.report.page.summary import genome_lines
from elsewhen.report.sentences import clipped
from elsewhen.search.results.reports import Coverage, Failure, Report, counted
from elsewhen.version import VERSION
from elsewhen.world.run import Run, trace_of
from elsewhen_invariants import Outcome, Verdict

_MOST_LABEL, _MOST_WITNESS = 140, 50


def body(found: Report | Failure | Run, cases: Sequence[Case], origin: Origin) -> Markup:
    sections = (
        tag("section", _case(case, found, origin), data_case=number, hidden=number > 0)
        for number, case in enumerate(cases)
    )
    run = found.run if isinstance(found, Failure) else found
    notes = (f"Note: {note}" for note in (() if run is None else run.notes))
    notices = (tag("p.notice", notice, role="note") for notice in (*origin.notices, *notes))
    search = _search(found) if isinstance(found, Report) and found.failures else None
    main = tag("main", notices, _chooser(cases), sections, search)
    return joined([_header(found, origin), main, tag("footer", f"Written by elsewhen {VERSION}")])


def outcome_of(found: Report | Failure | Run) -> Outcome:
    return Outcome.FAIL if isinstance(found, Failure) else found.outcome


def _header(found: Report | Failure | Run, origin: Origin) -> Markup:
    if isinstance(found, Report):
        scope = f"{counted(found.worlds, 'world')} searched, {counted(len(found.failures), 'failure')}"
    else:
        scope = f"{'a saved run' if origin.is_saved else 'one world'} with {counted(len(found.draws), 'fault')}"
    parts = tag("b", "elsewhen"), tag("code", origin.name), _outcome(outcome_of(found)), tag("span.quiet", scope)
    return tag("header", ([part, " "] for part in parts))


def _chooser(cases: Sequence[Case]) -> Markup | None:
    failures = [case.failure for case in cases if case.failure is not None]
    if len(failures) < 2:
        return None
    broken = [summary.what_broke(failure) for failure in failures]
    labels = (
        tag(
            "label.card",
            tag("input", type="radio", name="failure", value=number, checked=number == 0, autocomplete="off"),
            tag(
                "span",
                None if len(set(broken)) == 1 else [tag("b", clipped(broken[number], _MOST_LABEL // 2)), " "],
                clipped(summary.why(failure), _MOST_LABEL),
            ),
            tag(
                "a",
                f"#{number + 1}",
                href=f"#failure-{number + 1}",
                title=f"A link to failure {number + 1}",
                tabindex=-1,
            ),
        )
        for number, failure in enumerate(failures)
    )
    return tag("fieldset.chooser", tag("legend", f"It fails in {len(failures)} ways"), labels)


def _case(case: Case, found: Report | Failure | Run, origin: Origin) -> Iterator[Content]:
    yield summary.headline(case, found)
    if case.failure is not None:
        yield genome_lines(case.failure, origin)
    yield summary.facts(case, found)
    if case.failure is not None:
        yield witness_chart(case.failure)
    if isinstance(found, Report) and not found.failures:
        yield _search(found)  # with nothing broken, what was tried is the news
    yield tag("div.worlds", _worlds(case))
    if origin.is_saved:
        yield tag("p.quiet.small", "A saved run keeps no log records, and no reads of the store or of files.")
    if case.failure is not None:
        yield _repeating(case.failure, origin)
    if case.world is not None:
        yield _verdicts(case.world.run, origin)


def _worlds(case: Case) -> Iterator[Markup]:
    yield tag("h2", "What happens")
    if case.world is None:
        yield tag("p.quiet", "There is no world to show.")
    elif not case.world.woven:
        yield tag("p.quiet", "There is no event to show.")
    else:
        yield tag("noscript", tag("p.notice", "The timeline needs JavaScript."))
        if (longest := max(len(each.woven) for each in (case.world, case.calm) if each)) > data.MOST_EVENTS:
            kept = f"Of {longest:,} events, the first {data.MOST_EVENTS:,} are shown, and then only the key ones."
            yield tag("p.notice", kept, " ", tag("code", "elsewhen export"), " writes them all.", role="note")
        if (details := trace_of(case.world.run).details) is not None and details.left_out:
            kept = f"The world made too many reads and log records to keep, so {details.left_out:,} are left out."
            yield tag("p.notice", kept, role="note")


def _repeating(failure: Failure, origin: Origin) -> Content:
    ways = {}
    if origin.repeating.pin and failure.draws:
        ways["Pin it above the test"] = failure.pin
    if command := origin.repeating.command_for(failure):
        ways["Replay it"] = command
    commands = [
        tag("div.command", tag("h3", title), tag("pre", text), tag("button.copy", "Copy", type="button", title=title))
        for title, text in ways.items()
    ]
    return [tag("h2", "Run it again"), tag("div.card.padded", commands)] if commands else None


def _verdicts(run: Run, origin: Origin) -> Markup:
    listed = tag("ul.verdicts", map(_verdict, run.verdicts))
    none = tag("p", "The subject raised no error, and has no invariant.")
    seal = None if origin.is_saved else [", digest ", tag("code", run.digest)]  # its integrity verdict has the digest
    card = tag("div.card.padded", listed if run.verdicts else none, tag("p.quiet.small", f"Seed {run.seed}", seal))
    return joined([tag("h2", "Verdicts"), card])


def _verdict(verdict: Verdict) -> Markup:
    details = [tag("p.explanation", verdict.explanation)] if verdict.explanation else []
    for title, names in (("Witness", verdict.witness), ("Missing", verdict.missing)):
        rest = f" and {len(names) - _MOST_WITNESS:,} more" * (len(names) > _MOST_WITNESS)
        details += [tag("p.quiet", f"{title}: {', '.join(names[:_MOST_WITNESS])}{rest}")] if names else []
    return tag("li", _outcome(verdict.outcome), " ", tag("div", tag("code", verdict.invariant), details))


def _search(report: Report) -> Markup:
    titles = ("Point", "Faulted", "Struck by", "Never struck by")
    rows = sorted((row for row in report.coverage if row.struck or row.missed), key=lambda row: bool(row.struck))
    head = tag("thead", tag("tr", (tag("th", title, scope="col") for title in titles)))
    table = tag("table", head, tag("tbody", map(_coverage, rows)))
    scrolling = tag("div.scrolls", table, tabindex=0, role="group", aria_label="Fault points") if rows else None
    card = tag("div.card.padded", tag("p", report.summary), scrolling)
    return tag("section.search", tag("h2", "What the search tried"), card)


def _coverage(row: Coverage) -> Markup:
    filled = tag("rect", width=f"{row.faulted / max(row.points, 1):.0%}", height="100%")
    share = tag("td.share", tag("svg", filled, aria_hidden="true"), f"{row.faulted:,} of {row.points:,}")
    struck = _tags("span.tag", row.struck) if row.struck else tag("b.never", "never faulted")
    missed = _tags("span.tag.never", row.missed) or tag("span.quiet", "–")
    point = tag("th", tag("code", row.point), scope="row")
    return tag("tr", point, share, tag("td", struck), tag("td", missed))


def _tags(element: str, names: Iterable[str]) -> Content:
    return [[tag(element, name), " "] for name in names]


def _outcome(outcome: Outcome) -> Markup:
    return tag(f"span.outcome.{outcome}", outcome)
