"""All that our own adapters may import of a world. It is private: `elsewhen.seam` has the part that is promised."""

from elsewhen.world.ambient.randomness import SeededEntropy
from elsewhen.world.compat.cpython import redirected, slots, wrapped_method
from elsewhen.world.compat.patching import Patch, Undo, attribute, wrapped
from elsewhen.world.core.collector import collector
from elsewhen.world.core.details import Answer, Cell
from elsewhen.world.core.errors import BackendDown
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.real_thread import real_thread
from elsewhen.world.core.scheduler import nanoseconds
from elsewhen.world.core.sites import Site, callers, calling_site, is_ours, is_stdlib, is_users
from elsewhen.world.core.strands import Strand
from elsewhen.world.core.waits import Meaning
from elsewhen.world.events.decisions import plain
from elsewhen.world.pools import Pools
from elsewhen.world.seam import (
    Call,
    Seam,
    WaitQueue,
    closing_seam,
    current_seam,
    is_told,
    keep_answer,
    refuse_at_a_prompt,
)
from elsewhen.world.setup import Subject
from elsewhen.world.threads.locals import share_local
from elsewhen.world.twins import ambience_of, run_twin
from elsewhen.world.uncontrolled.clients import ONLY_FAKES
from elsewhen.world.uncontrolled.databases import ManagedFiles
from elsewhen.world.uncontrolled.files import ManagedFolders
from elsewhen.world.uncontrolled.seeing import is_importing, unwatched
from elsewhen.world.uncontrolled.sockets import OwnSocket, peer_of
from elsewhen.world.world import World, seam_of
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.host import Crashed
from elsewhen_stores.faults.kinds import (
    CALL,
    CONNECT,
    DELAY,
    DROP,
    DUPLICATE,
    FILE,
    LOST_ACK,
    PARTITION,
    POWER_LOSS,
    RECEIVE,
    REJECT,
    REPLY,
    SECOND_NS,
    SEND,
    SERVER_CALL,
    SPLIT,
    Access,
    Action,
    Duration,
    FaultKind,
    Operation,
    Params,
    Phase,
    Wording,
    declare,
)
from elsewhen_stores.faults.power_losses import TEARS, lost_page

__all__ = [
    "CALL",
    "CONNECT",
    "DELAY",
    "DROP",
    "DUPLICATE",
    "FILE",
    "LOST_ACK",
    "ONLY_FAKES",
    "PARTITION",
    "POWER_LOSS",
    "RECEIVE",
    "REJECT",
    "REPLY",
    "SECOND_NS",
    "SEND",
    "SERVER_CALL",
    "SPLIT",
    "TEARS",
    "Access",
    "Action",
    "Answer",
    "BackendDown",
    "Call",
    "Cell",
    "Crashed",
    "Duration",
    "FaultDraw",
    "FaultKind",
    "Incarnation",
    "ManagedFiles",
    "ManagedFolders",
    "Meaning",
    "Operation",
    "OwnSocket",
    "Params",
    "Patch",
    "Phase",
    "Pools",
    "Seam",
    "SeededEntropy",
    "Site",
    "Strand",
    "Subject",
    "Undo",
    "WaitQueue",
    "Wording",
    "World",
    "ambience_of",
    "attribute",
    "callers",
    "calling_site",
    "closing_seam",
    "collector",
    "current_seam",
    "declare",
    "is_importing",
    "is_ours",
    "is_stdlib",
    "is_told",
    "is_users",
    "keep_answer",
    "lost_page",
    "nanoseconds",
    "peer_of",
    "plain",
    "real_thread",
    "redirected",
    "refuse_at_a_prompt",
    "run_twin",
    "seam_of",
    "share_local",
    "slots",
    "unwatched",
    "wrapped",
    "wrapped_method",
]
