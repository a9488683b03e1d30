import elsewhen as ew
from elsewhen.report.story import tell

SECOND = 10**9


def lines_of(run, calm=None):
    """A story's lines, without the spaces that line its columns up."""
    return [" ".join(line.split()) for line in tell(run, calm=calm, diagnosed=False).splitlines()]


def story_of(subject, *draws, **keywords):
    return lines_of(ew.replay(subject, draws, **keywords), ew.replay(subject, **keywords))
