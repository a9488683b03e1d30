import pickle
import tomllib
from importlib.resources import files

import pytest

import elsewhen as ew
from elsewhen.cli.main import main
from elsewhen_spi import Event, InputError
from elsewhen_stores import MemoryStore, SqliteStore, backends
from elsewhen_stores.backends import store_factory
from tests.manual import blocks
from tests.stores import guide
from tests.stores.guide import TableStore


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    packages = {
        "one": {
            "table": "tests.stores.guide:TableStore",
            "missing": "no_such_module:Store",
            "needy": "elsewhen_stores:SqliteStore",
            "impostor": "builtins:dict",
            "twice": "builtins:dict",
        },
        "two": {"twice": "builtins:list"},
    }
    for package, entries in packages.items():
        folder = tmp_path / f"{package}-1.0.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
        lines = [f"{name} = {source}" for name, source in entries.items()]
        (folder / "entry_points.txt").write_text("\n".join(["[elsewhen.stores]", *lines]))
    monkeypatch.syspath_prepend(tmp_path)
    yield
    backends._registered.cache_clear()


@pytest.mark.parametrize(("name", "kind"), [("memory", MemoryStore), ("sqlite", SqliteStore), ("table", TableStore)])
def test_a_name_gives_a_picklable_factory_of_fresh_stores(name, kind):
    factory = pickle.loads(pickle.dumps(store_factory(name)))
    with factory() as first, factory() as second:
        first.append("a", Event("A"))
        assert (type(second), second.read_all()) == (kind, [])


def test_a_world_has_one_digest_on_every_backend():
    def subject(world):
        world.store.append("orders", Event("Placed", {"total": 2**64 + 1}))
        world.spawn("worker", lambda: world.store.subscribe("orders", lambda _: world.store.append("log", Event("A"))))
        world.run()

    runs = [ew.replay(subject, [ew.FaultDraw("lost_ack")], store=name) for name in ("memory", "sqlite", "table")]
    assert isinstance(runs[2].store, TableStore)
    assert len({run.digest for run in runs}) == 1
    for run in runs:
        run.store.close()


@pytest.mark.parametrize(("name", "code", "said"), [("table", 0, "PASS"), ("impostor", 2, "not an EventStore")])
def test_the_command_line_uses_an_installed_backend(capsys, name, code, said):
    assert main(["replay", str(files("elsewhen.scenario.samples") / "card_fraud.yaml"), "[]", "--store", name]) == code
    assert said in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("store", "cause"),
    [
        ("sqlit", "unknown store 'sqlit'; the known ones are .*memory, .*sqlite, table"),
        ("missing", "could not be loaded from no_such_module:Store"),
        ("needy", "when given no arguments"),
        ("impostor", "gave a dict, not an EventStore"),
        ("twice", "registered twice"),
        (MemoryStore(), "a function that returns an empty store"),
    ],
)
def test_a_bad_choice_of_store_is_named(store, cause):
    with pytest.raises(InputError, match=cause):
        store_factory(store)()


def test_the_manuals_entry_point_registers_its_backend(install, tmp_path):
    (block,) = [block for block in blocks(guide.PAGE) if block.language == "toml"]
    ((group, entries),) = tomllib.loads(block.body)["project"]["entry-points"].items()
    ((name, source),) = entries.items()
    install("my_package", {"__init__": "", "stores": guide.SOURCE})
    (tmp_path / "my_package-1.dist-info/METADATA").write_text("Name: my_package\nVersion: 1\n")
    (tmp_path / "my_package-1.dist-info/entry_points.txt").write_text(f"[{group}]\nmanual_{name} = {source}")
    backends._registered.cache_clear()
    with store_factory(f"manual_{name}")() as store:
        assert type(store).__module__ == "my_package.stores"
    backends._registered.cache_clear()
