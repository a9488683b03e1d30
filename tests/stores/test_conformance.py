import pytest

from elsewhen_spi.conformance import conformance_suite
from elsewhen_stores import FaultDraw, Faults, FaultyStore, MemoryStore, SqliteStore
from tests.stores.guide import TableStore

pytestmark = pytest.mark.filterwarnings("ignore:FaultyStore never injected")

TestMemory = conformance_suite(MemoryStore)
TestSqlite = conformance_suite(SqliteStore, shared=True)
TestCalmOverMemory = conformance_suite(lambda: FaultyStore(MemoryStore(), Faults.replay([])))
TestCalmOverSqlite = conformance_suite(lambda path: FaultyStore(SqliteStore(path), Faults.replay([])), shared=True)
# A draw that never fires keeps the wrapper off its shortcut for calm stores.
TestWatchfulOverMemory = conformance_suite(
    lambda: FaultyStore(MemoryStore(), Faults.replay([FaultDraw("reject", target="never written")]))
)
TestGuide = conformance_suite(TableStore, shared=True)
