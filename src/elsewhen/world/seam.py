"""All that an adapter may hold of a world. ADR 18 gives the reasons."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from contextvars import Context
from functools import partial
from types import FrameType
from typing import Any, NoReturn, Self, TypeVar

from elsewhen.world.cleanup import clean_up
from elsewhen.world.compat.patching import Patch
from elsewhen.world.core import waits
from elsewhen.world.core.descriptors import Descriptors
from elsewhen.world.core.details import Answer
from elsewhen.world.core.errors import BackendDown
from elsewhen.world.core.faults import Offer
from elsewhen.world.core.kernel import Kernel, here
from elsewhen.world.core.partitions import Partitions
from elsewhen.world.core.processes import IN_EFFECT, Incarnation
from elsewhen.world.core.scheduler import LAST, READY, TIMER
from elsewhen.world.core.sightings import Sighting
from elsewhen.world.core.sites import Site, await_chain, calling_site
from elsewhen.world.core.strands import Strand
from elsewhen.world.core.waits import Meaning, Wait
from elsewhen.world.details.keeper import Keeper, note_file_read
from elsewhen.world.events.decisions import BY_RULE, Rule, decide
from elsewhen.world.events.subscriptions import Handler, Route, Subscriptions
from elsewhen.world.sessions import extend_session, extend_session_for
from elsewhen.world.uncontrolled.claims import Claims
from elsewhen_spi import EventStore, Record, Row, Unavailable
from elsewhen_spi.journal import STATEMENTS, WORLD
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.host import Raises
from elsewhen_stores.faults.kinds import KINDS, Action, FaultKind, Operation, Params, Phase

State = TypeVar("State")
Error = TypeVar("Error", bound=BaseException)


class Call:
    """One operation at its fault point, as a context manager: the operation's own work goes inside.

    Entering applies what strikes before the work, such as `pause`, `crash` and `reject`. Leaving applies what strikes
    after it, such as `crash_after` and `lost_ack`. Under `async with`, a timeout can cut a pause short.
    """

    __slots__ = ("_kernel", "_raises", "draws", "fault")

    def __init__(self, kernel: Kernel, draws: Sequence[FaultDraw], raises: Raises) -> None:
        self._kernel = kernel
        self._raises = raises
        self.draws = draws
        """Those that are still to be applied before the work."""
        self.fault: FaultDraw | None = None
        """Once entered: the draw that strikes during the work or after it, if any."""

    @property
    def will_run(self) -> bool:
        """Once any pause is over: whether the work will begin."""
        return not self.draws or KINDS[self.draws[0].kind].phase is not Phase.BEFORE

    def pause(self, *, whole_loop: bool = False) -> None:
        """Apply just the pause. `whole_loop` is for an operation during which no other task could run."""
        self._kernel.strands.pause(self._take_pause(), whole_loop=whole_loop)

    async def pause_async(self) -> None:
        if duration_ns := self._take_pause():
            await self._kernel.aio().pause(duration_ns)

    def begin(self, raises: Raises | None = None) -> Self:
        """Enter. `raises` makes the error of a fault that strikes before the work, if that one is different."""
        self.fault = self._kernel.points.before(self.draws, raises or self._raises)
        return self

    def end(self, error: BaseException | None = None) -> None:
        """Leave. The work's own error is an answer, which can be lost. After a cancellation only a crash strikes."""
        fault = self.fault
        if fault and (isinstance(error, Exception | None) or KINDS[fault.kind].action is Action.KILL):
            self._kernel.points.after(fault, self._raises)

    __enter__ = begin

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception | None):
            self.end(error)

    async def __aenter__(self) -> Self:
        await self.pause_async()
        return self.begin()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.end(error)

    def _take_pause(self) -> int:
        if not self.draws or KINDS[self.draws[0].kind].action is not Action.HOLD:
            return 0
        pause, *self.draws = self.draws
        return pause.by_ns


class WaitQueue(waits.WaitQueue):
    __slots__ = ("_kernel",)

    def __init__(self, kernel: Kernel, label: str, meaning: Meaning) -> None:
        super().__init__(kernel.waits, label, meaning)
        self._kernel = kernel

    async def wait_async(self, timeout_ns: int | None = None) -> bool:
        return await self._kernel.aio().wait(self, timeout_ns)


class Seam:
    """A process is passed as its `Incarnation`, of which an adapter reads `name` and `alive`."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._strands = kernel.strands
        self._scheduler = kernel.scheduler
        self._state: dict[object, Any] = {}
        self._calm = Call(kernel, (), Unavailable)

    # Who is running, and when

    @property
    def process(self) -> Incarnation | None:
        """The running life, or None in the outside world."""
        return self._strands.life

    @property
    def strand(self) -> Strand:
        """The running strand, to name as a wait queue's `holder`."""
        return self._strands.current

    @property
    def on_loop(self) -> bool:
        """Whether blocking now would hold up an event loop."""
        return self._strands.current.on_loop

    @property
    def now_ns(self) -> int:
        return self._scheduler.now_ns

    @property
    def date_ns(self) -> int:
        """The wall clock of the outside world. Reading it is no point and earns no note."""
        return self._scheduler.now_ns + (self._kernel.epoch_ns or 0) - self._kernel.behind_ns

    @property
    def has_ended(self) -> bool:
        """Whether the verdicts are in, so that whatever still runs is being unwound."""
        return self._scheduler.closed

    @property
    def is_current(self) -> bool:
        """False if it is being used from another world, or from none."""
        return here.kernel is self._kernel

    def check_open(self) -> None:
        """Raise if the world has ended."""
        self._scheduler.check_open()

    def has_spawned(self, name: str, *, in_any_case: bool = False) -> bool:
        return self._kernel.supervisor.has_spawned(name, in_any_case=in_any_case)

    def awaiting(self, process: Incarnation) -> list[FrameType]:
        """Return the frames in which a process's tasks are suspended."""
        tasks = () if self._kernel.runtime is None else self._kernel.runtime.tasks()
        chains = (await_chain(task.get_coro()) for strand, task, _ in tasks if strand.life is process)
        return [frame for chain in chains for _, frame in chain]

    def protocol_packages(self) -> set[str]:
        """On an event loop: return the packages whose protocols have connections open."""
        runtime = self._kernel.runtime
        return set() if runtime is None or not self.on_loop else runtime.protocol_packages()

    # Operations

    def operation(
        self, operation: Operation, target: str, event: str | None = None, raises: Raises = Unavailable
    ) -> Call:
        """Pass a fault point. `raises()` makes the error that the real thing would raise."""
        draws = self._kernel.points.visit(operation, target, event)
        return Call(self._kernel, draws, raises) if draws else self._calm

    @property
    def no_point(self) -> Call:
        """Stands for an operation that is not to be faulted."""
        return self._calm

    @property
    def is_outside(self) -> bool:
        return IN_EFFECT.get()

    def go_outside(self) -> tuple[Strand, bool]:
        """What runs until `come_back` is the outside world's work, so what it touches is noted and is no escape."""
        strand, was_outside = self._strands.current, IN_EFFECT.get()
        IN_EFFECT.set(True)
        self._strands.cross_seam(strand, 1)
        return strand, was_outside

    def come_back(self, way: tuple[Strand, bool]) -> None:
        IN_EFFECT.set(way[1])
        self._strands.cross_seam(way[0], -1)

    # Faults and the errors that they cause

    @property
    def faults_fired(self) -> int:
        return len(self._kernel.trace.firings)

    @property
    def is_held_up(self) -> bool:
        """Whether a pause, delay or restart is pending anywhere."""
        return self._scheduler.count_pending() > 0

    @property
    def errors_blamed(self) -> int:
        return len(self._kernel.supervisor.injections.cited)

    def cause_since(self, since_ns: int, parties: Sequence[str] = ()) -> FaultDraw | None:
        """Return a fault that was in force at or after a time, or else one that has affected any of these processes."""
        return self._kernel.points.cause_since(since_ns, parties)

    def pauses_of(self, process: str | None) -> Iterator[tuple[FaultDraw, int, int]]:
        """Yield each pause of a process of this name, with its beginning and its end."""
        settled_ns = self._scheduler.settled_ns
        for draw, point, *_ in self._kernel.trace.firings:
            if point.process == process and KINDS[draw.kind].action is Action.HOLD:
                end_ns = point.time_ns + draw.by_ns
                yield draw, point.time_ns, end_ns if settled_ns is None else min(end_ns, settled_ns)

    def blame(self, error: Error, cause: FaultDraw | None) -> Error:
        """Put an error down to a draw, so that it restarts a process instead of failing the world."""
        if cause is not None:
            self._kernel.points.injected(lambda: error, cause)
        return error

    def cause_of(self, error: BaseException) -> FaultDraw | None:
        return self._kernel.supervisor.injections.cause_of(error, self.process)

    def explain_errors(self, explain: Callable[[BaseException, Any], FaultDraw | None]) -> None:
        """Have `explain(error, process)` asked about each uncaught error that `blame` was not told of."""
        self._kernel.supervisor.injections.explainers.append(explain)

    def offer(
        self,
        kind: FaultKind,
        choices: Callable[[Incarnation], Sequence[Params]],
        strike: Callable[[Incarnation, FaultDraw], None],
    ) -> None:
        """Give meaning to a kind that strikes `anywhere`. A search tries `choices(process)` at each of its points."""
        self._kernel.points.offers[kind.name] = Offer(choices, strike)

    @property
    def partitions(self) -> Partitions:
        """A `partition` is applied at its point, and never handed to an adapter, which asks here instead."""
        return self._kernel.points.partitions

    def partition_between(self, sender: str, receiver: str) -> FaultDraw | None:
        return self.partitions.between(sender, receiver)

    def kill(self, process: Incarnation, draw: FaultDraw) -> None:
        """From the `strike` of an `offer`: end a process, which then restarts."""
        self._kernel.supervisor.kill(process, draw, draw.kind)

    # Waiting

    def wait_queue(self, label: str, meaning: Meaning = Meaning.IDLE) -> WaitQueue:
        return WaitQueue(self._kernel, label, meaning)

    def sleep(self, duration_ns: int | None) -> None:
        self._kernel.sleep(duration_ns)

    def let_the_instant_pass(self) -> None:
        """Block until all else that is due at this instant has happened."""
        wait = Wait(self._kernel.waits)
        self._scheduler.schedule(self.now_ns, LAST, self.process, Wait.wake, wait)
        wait.block()

    def finish(self, awaitable: Awaitable[Any]) -> Any:
        """From blocking code: run an awaitable to its end, and return its result."""
        return self._kernel.aio().finish(awaitable)

    def start_task(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return self._kernel.aio().start(coroutine)

    # Scheduling

    def at(self, time_ns: int, action: Callable[[], object]) -> None:
        """Act from the outside world at an exact time, ahead of all that is scheduled later for that instant."""
        self._scheduler.schedule(time_ns, READY, None, self._kernel.supervisor.outside, action)

    def soon(self, process: Incarnation | None, action: Callable[[], object], context: Context | None = None) -> None:
        """Run something in a process, or with None in the outside world, on a strand of its own."""
        self._scheduler.schedule(self.now_ns, READY, process, self._call, (process, action, context))

    def in_the_name_of(self, process: Incarnation, action: Callable[[], object]) -> None:
        """The same for a process that may have ended, so that the adapter can still pass a point for what it left."""
        self._scheduler.schedule(self.now_ns, READY, None, self._call, (process, action, None))

    def later(
        self, duration_ns: int, process: Incarnation, action: Callable[[], object], order: int | None = None
    ) -> None:
        """As `soon` after a wait, by which the search sizes its faults. In an instant, a lower `order` goes first."""
        due_ns = self._scheduler.deadline(duration_ns)
        self._scheduler.schedule(due_ns, TIMER, process, self._call, (process, action, None), order)

    def timer(self, duration_ns: int, action: Callable[[], object]) -> Callable[[], None]:
        """Do the adapter's own work after a wait, in no process. Return the function that cancels it."""
        rank = TIMER if duration_ns else LAST
        entry = self._scheduler.schedule(self.now_ns + duration_ns, rank, None, self._act, action)
        return partial(self._scheduler.cancel, entry)

    def expect(self, duration_ns: int) -> None:
        """Tell the search, which sizes its faults by such things, that something will run out after this long."""
        self._scheduler.deadline(duration_ns)

    def hold(self, duration_ns: int, action: Callable[[], object]) -> None:
        """The same for the end of a fault, which `settle` brings forward."""
        self._scheduler.schedule_hold(duration_ns, READY, None, self._act, action)

    def allow_steps(self, steps: int) -> None:
        """Add to `max_steps`, which is there to stop endless loops and not long inputs."""
        self._scheduler.steps_left += steps

    def _act(self, action: Callable[[], object]) -> None:
        self._strands.end_job()
        action()

    def _call(self, job: tuple[Incarnation | None, Callable[[], object], Context | None]) -> None:
        self._kernel.supervisor.call(Strand(job[0]), job[1], context=job[2])

    # Lifecycle

    def serve_on_a_thread(self) -> None:
        """Make the running strand, which `soon` started, a thread of its own as far as races and thread-locals go."""
        self._strands.current.is_request = True

    def keep_alive(self, process: Incarnation) -> None:
        """Let a process live on after its function returns, as a server does."""
        process.keepalives += 1

    def on_exit(self, process: Incarnation, action: Callable[[], object]) -> None:
        """Act from the outside world when a process ends, however it ends."""
        process.exits.append(action)

    def before_exit(self, process: Incarnation, action: Callable[[], object]) -> None:
        """Act inside a process as the last thing that it does, unless it is killed."""
        process.at_exit.insert(0, partial(action))

    def on_end(self, action: Callable[[Incarnation], None]) -> None:
        """Free what any process held when it ends, before its own `on_exit` functions run."""
        self._kernel.supervisor.on_end.append(action)

    def on_death(self, action: Callable[[Incarnation], None]) -> None:
        """The same, but later, and only for a process that ends with work in hand."""
        self._kernel.supervisor.on_death.append(action)

    def on_switch(self, action: Callable[[], None]) -> None:
        """Act whenever a strand begins a turn."""
        self._strands.on_switch.append(action)

    def serve_descriptors(self, descriptors: Descriptors) -> None:
        """Give the event loop something to wait for. Those that it `owns` are no escapes."""
        self._kernel.descriptors = descriptors

    def on_finish(self, action: Callable[[], None]) -> None:
        """Act once the subject is done, while a `remark` or an `escape` still counts."""
        self._kernel.on_finish.append(action)

    def on_rest(self, action: Callable[[], None]) -> None:
        """Act as each `world.run` ends, while faults can still strike. What `soon` adds then is part of that run."""
        self._kernel.on_rest.append(action)

    def on_handover(self, action: Callable[[bool], None]) -> None:
        """Act between the subject's body and the processes, either way. The action is told if the body has just run."""
        strands, was_body = self._strands, self._strands.life is None

        def look() -> None:
            nonlocal was_body
            is_body = strands.life is None
            if is_body != was_body and (not is_body or strands.current is strands.body or strands.current.on_loop):
                was_body = is_body
                action(not is_body)

        strands.on_switch.append(look)

    def patch(self, patches: Callable[[], Iterable[Patch]]) -> None:
        """Apply patches over the world's own, once for a whole search. In other worlds each must do nothing."""
        extend_session(patches)

    def patch_module(self, module: str, patches: Callable[[], Iterable[Patch]]) -> None:
        """The same for a module that the world watches, as soon as the subject has imported it."""
        extend_session_for(module, patches)

    def on_close(self, action: Callable[[], object]) -> None:
        """Release something after the verdicts, in real time. The last to be added goes first."""
        self._kernel.resources.callback(clean_up, action)

    def enter(self, manager: AbstractContextManager[State]) -> State:
        """Enter a context manager, and leave it at that time."""
        self._scheduler.check_open()
        alone = ExitStack()  # so that it neither sees nor suppresses another's error
        entered = alone.enter_context(manager)
        self.on_close(alone.close)
        return entered

    def start_clock_at(self, process: Incarnation, epoch_ns: int) -> None:
        """Give a process a wall clock that read `epoch_ns` when the world began. A restart keeps its clock."""
        process.process.skew_ns = process.process.skew_ns or epoch_ns - (self._kernel.epoch_ns or 0)

    # State and records

    def state(self, factory: Callable[[Seam], State]) -> State:
        """Return what `factory(seam)` made for this world, making it the first time."""
        if factory not in self._state:
            self._state[factory] = factory(self)
        made: State = self._state[factory]
        return made

    def existing(self, factory: Callable[[Seam], State]) -> State | None:
        """The same, or None if it has not been made."""
        return self._state.get(factory)

    @property
    def kept(self) -> dict[object, Any]:
        """For what is made once for all the worlds of a search or a replay, in this OS process."""
        return self._kernel.kept

    def note(self, kind: str, payload: dict[str, Any], stream: str = WORLD) -> None:
        """Add a record to the journal."""
        self._kernel.journal.note(self._scheduler.now_ns, kind, payload, stream)

    def tell(self, target: str, event: str) -> None:
        if (life := self._strands.life) is not None:
            self.note("statement", {"database": target, "statement": event, "process": life.name}, STATEMENTS)

    def note_file_read(self, path: str) -> None:
        """Let a story show that the running process opens a file to read it. The journal gets nothing."""
        note_file_read(self._kernel, path)

    def note_lazily(self, make: Callable[..., object], *args: object) -> None:
        """The same for a record that most worlds never read. `make` gets the time, the process's name and `args`."""
        life = self._strands.life
        self._kernel.journal.entries.append((make, self._scheduler.now_ns, None if life is None else life.name, *args))

    @property
    def claims(self) -> Claims:
        """Where to say that a client or a real socket is the adapter's, so that it is not reported."""
        return self._kernel.state[Claims]

    def remark(self, what: str, problem: str, words: str) -> None:
        """Add a note to the verdict, unless the world allows `words`."""
        self._kernel.trace.see(Sighting(what, words, False, problem=problem))

    def escape(self, what: str, words: str, *, locate: bool = True, site: Site | None = None) -> None:
        """Say that something went round the seam. The world is then UNKNOWN, unless it allows `words`."""
        self._kernel.trace.see(Sighting(what, words, True, site), locate=locate and site is None)

    def may_differ(self, what: str) -> None:
        """Name something that was read, in case another run of this world turns out to differ."""
        self._kernel.trace.entropy.setdefault(what, calling_site())

    def allow(self, *words: str) -> None:
        """Do as `world.allow` does, for what the adapter turns out to control."""
        self._kernel.trace.allowed.update(words)

    def give_up(self, server: str, cause: BaseException | str) -> NoReturn:
        """Stop, because a real server has failed. The search ends as UNKNOWN, with its results so far."""
        down = BackendDown(server, cause, "server")
        if self.has_ended:
            raise down
        self._scheduler.fail(down)
        self._strands.abandon()

    # Events and decisions

    @property
    def truth(self) -> EventStore:
        """The world's store, to read with no fault point."""
        return self._kernel.journal.truth

    def subscribe(self, stream: str, handler: Handler | None, *, route: Route | None = None) -> None:
        """Subscribe the running process. The handler returns whether the record enters its view."""
        self._kernel.state[Subscriptions].subscribe(stream, handler, route=route, screens=handler is not None)

    def redeliver(self, process: Incarnation, record: Record, after_ns: int) -> None:
        self._kernel.state[Subscriptions].redeliver(process, record, after_ns)

    def view(self, process: Incarnation) -> Sequence[tuple[Row, Row, int]] | None:
        """Return each delivery as sent and as received, with its receipt time; None if it subscribes to nothing."""
        mailbox = self._kernel.state[Subscriptions].mailbox(process)
        return mailbox.view if mailbox.feeds else None

    def decide(self, name: str, rule: Rule, *, actor: str | None = None, option: Any = BY_RULE) -> Any:
        """Journal a decision of the running process. Pass `option` if something other than `rule` has chosen it."""
        return decide(self._kernel, name, rule, actor=actor, option=option)


def kernel_behind(seam: Seam) -> Kernel:
    return seam._kernel


def current_seam() -> Seam | None:
    """For a patch, which is handed no world: return the seam of the one that the caller is in."""
    return None if here.kernel is None else here.kernel.state[Seam]


def closing_seam() -> Seam | None:
    """Return that of the world whose cleanup is running, which is in no world."""
    return None if here.closing is None else here.closing.state[Seam]


def refuse_at_a_prompt(is_its_connection: Callable[[Seam], object]) -> None:
    """No answer can come while a world waits for a debugger. The error is no `OSError`, on which clients hang up."""
    if here.stopped is not None and is_its_connection(here.stopped.state[Seam]):
        raise RuntimeError("the world stands still at the debugger's prompt, so its connections cannot be used there")


def is_told(seam: Seam) -> bool:
    """Whether the world keeps details for a story."""
    return seam._kernel.trace.details is not None


def keep_answer(seam: Seam, answer: Answer) -> None:
    """In such a world, set an answer beside the statement that is journalled next. It may be filled in later."""
    seam._kernel.state[Keeper].keep_answer(answer)
