"""The top of a case: what broke, why, and how the calm world differs."""

from __future__ import annotations

from collections.abc import Iterator

from elsewhen.genome.diagnosis.api import Diagnosis
from elsewhen.genome.extraction import extract
from elsewhen.genome.model import Genome
from elsewhen.report.muting import muted
from elsewhen.report.page.cases import Case, Origin
from elsewhen.report.page.markup import Markup, tag
from elsewhen.report.sentences import clipped, fault_sentence, source_words
from elsewhen.report.story import quiet_diagnosis
from elsewhen.report.timeline import firings_of
from elsewhen.search.results.reports import RAISED, Failure, Report, counted, first_line, raised_at
from elsewhen.world.core.sites import Site
from elsewhen.world.run import Run, trace_of
from elsewhen_invariants import Outcome
from elsewhen_invariants.integrity import INTEGRITY, SUBJECT
from elsewhen_invariants.reading.journal import Started, entries

_MOST_HEADLINE, _MOST_HEADLINE_FAULTS, _MOST_WITNESS = 160, 3, 12
_KEYWORDS = ("invariants", "store", "max_steps")


def headline(case: Case, found: Report | Failure | Run) -> Markup:
    if case.failure is not None:
        return tag("h1.FAIL", what_broke(case.failure), " ", tag("span", why(case.failure)))
    assert not isinstance(found, Failure)
    if isinstance(found, Report):
        scope = f"in {counted(found.worlds, 'faulted world')}"
    else:
        scope = f"when {_fault_chain(found)}" if found.draws else "with no fault"
    return tag("h1", "Nothing broke" if found.ok else "Could not tell whether it holds", " ", tag("span", scope))


def what_broke(failure: Failure) -> str:
    said = clipped(first_line(failure), _MOST_HEADLINE)
    if failure.invariant == INTEGRITY:
        return "This saved run has been changed"
    if failure.invariant in ("assertion", SUBJECT) and said.startswith("AssertionError"):
        message = said.removeprefix("AssertionError").removeprefix(":").strip()
        if not message or message.startswith(("(in process", "assert ")):
            site = raised_at(failure)
            source = "" if site is None else site.source()
            message = clipped(source.removeprefix("assert "), _MOST_HEADLINE) if source.startswith("assert ") else ""
        return f"“{message}” fails" if message else "An assertion fails"
    return said or f"{failure.invariant} fails"


def why(failure: Failure) -> str:
    if failure.invariant == INTEGRITY:
        return "so what it records is no longer evidence"
    if not failure.draws:
        is_world = failure.run is None or any(entries(failure.run.store, Started))
        return "with no fault at all" if is_world else "in the records as given"
    return (
        f"under {counted(len(failure.draws), 'fault')}" if failure.run is None else f"when {_fault_chain(failure.run)}"
    )


def facts(case: Case, found: Report | Failure | Run) -> Markup | None:
    contrasts = [[tag("dt", name), tag("dd", words)] for name, words in _contrasts(case)]
    parts = {
        "What broke": list(_breakage(case.failure)) if case.failure else [],
        "Why it could not tell": [] if case.failure else [tag("p", doubt) for doubt in _doubts(found)],
        "The faults" if case.world and len(case.world.run.draws) > 1 else "The fault": _faults(case),
        "Against the calm world": tag("dl", contrasts) if contrasts else None,
    }
    columns = [tag("div", tag("h2", title), part) for title, part in parts.items() if part]
    return tag("div.facts", columns) if columns else None


def _fault_chain(run: Run) -> str:
    firings = trace_of(run).firings
    rest = len(firings) - _MOST_HEADLINE_FAULTS
    chain = "; then ".join(map(fault_sentence, firings[:_MOST_HEADLINE_FAULTS]))
    return f"{chain}; then {counted(rest, 'more fault')}" if rest > 0 else chain


def _breakage(failure: Failure) -> Iterator[Markup]:
    if failure.invariant in (*RAISED, SUBJECT):
        yield tag("pre", failure.explanation.strip())
    else:
        yield tag("p", tag("code", failure.invariant))
        if failure.explanation != what_broke(failure):
            yield tag("pre", failure.explanation.strip())
    yield from _source(raised_at(failure))
    if failure.witness:
        rest = len(failure.witness) - _MOST_WITNESS
        named = ([tag("span.tag.witness", each), " "] for each in failure.witness[:_MOST_WITNESS])
        yield tag("p", tag("span.quiet", "Witness "), named, f"and {rest:,} more" if rest > 0 else None)


def _doubts(found: Report | Failure | Run) -> list[str]:
    if isinstance(found, Run):
        return [each.explanation for each in found.verdicts if each.outcome is Outcome.UNKNOWN]
    return list(found.causes) if isinstance(found, Report) else []


def _faults(case: Case) -> Markup | None:
    if case.world is None:
        items = [tag("li", tag("code", repr(draw))) for draw in (case.failure.draws if case.failure else ())]
    else:
        firings = firings_of(case.world.run)
        items = [tag("li", fault_sentence(firing), _source(firing.site)) for firing in firings]
    return tag("ol", items) if items else None


def _contrasts(case: Case) -> Iterator[tuple[str, str]]:
    if case.world is None or case.calm is None:
        return
    if case.calm.run.outcome is Outcome.FAIL:
        yield "Beware", "the calm world fails too, so the faults may not be the cause"
    for name, moment, remark, others, _ in case.claims:
        fields = "" if name == "changed" else case.distinctions.get(moment, "")
        rest = f", and {counted(others, 'more step')}" * bool(others)
        yield name.capitalize(), f"{moment.process or 'the outside world'} {moment.words}{fields}{remark}{rest}"


def _source(site: Site | None) -> list[Markup]:
    return [] if site is None else [tag("code.source", source_words(site))]


def genome_lines(failure: Failure, origin: Origin) -> Markup | None:
    if origin.subject is None or failure.run is None or not failure.draws:
        return None
    keywords = {name: origin.keywords[name] for name in _KEYWORDS if name in origin.keywords}
    try:
        with muted():
            return _described(extract(origin.subject, failure, **keywords), quiet_diagnosis(failure))
    except Exception as error:  # the failure itself matters more than its genome
        return tag("p.genome.quiet", f"No genome could be extracted: {error}")


def _described(genome: Genome, known: Diagnosis | None) -> Markup:
    rows = (
        {}
        if known is None
        else {f"Known as {known.name}": known.meaning, "Tested": known.evidence, "Usual fix": known.fix}
    )
    told = [tag("p", tag("b", f"{label}:"), f" {words}") for label, words in rows.items()]
    return tag("div.genome", tag("p", f"{genome} ", tag("code.quiet", f"genome {genome.id}")), *told)
