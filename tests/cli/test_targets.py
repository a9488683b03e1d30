import pytest

from elsewhen.cli.options import parse_faults
from elsewhen.scenario.samples import sample_path
from elsewhen_spi import InputError

UNHEARD = "invariants: [{id: unheard, version: '1', kind: absence, params: {match: {kind: %s}}}]"


def test_a_decorated_test_keeps_its_keywords_unless_an_option_is_given(elsewhen, write):
    write(
        "test_shop.py",
        """
        import elsewhen as ew
        from tests.subjects import buggy

        @ew.test(faults=["delay"], budget=3, seed=8)
        def test_it(world):
            buggy(world)
        """,
    )
    record = elsewhen("explore", "test_shop.py::test_it", "--json").json
    assert (record["ok"], record["worlds"], record["bounds"]["seed"]) == (True, 3, 8)
    done = elsewhen("explore", "test_shop.py:test_it", "--faults", "crash_after", "--seed", 0)
    assert done.code == 1
    assert done.replay_command.endswith("--seed=0")


@pytest.mark.parametrize(
    ("file", "importing"),
    [
        ("app/run.py", "import helper"),
        ("app/queue.py", "import helper, queue; queue.Queue"),
        ("pkg/run.py", "from . import helper"),
    ],
)
def test_a_target_can_import_its_siblings(elsewhen, write, file, importing):
    write("pkg/__init__.py", "")
    write(file.partition("/")[0] + "/helper.py", "from tests.subjects import fixed")
    write(file, f"{importing}\nsubject = helper.fixed")
    assert elsewhen("replay", f"{file}:subject", "[]").code == 0


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        ("", "absent.py:f", "absent.py: there is no such file"),
        ("", "absent.yaml", "absent.yaml: "),
        ("def worker(world): pass", "t.py", "name a function too, as in t.py:worker"),
        ("def worker(world): pass", "t.py:wroker", "did you mean 'worker'"),
        ("f = 3", "t.py:f", "not a function"),
        ("def f(): pass", "t.py:f", "must take a World"),
        ("", "t.py::Case::test", "with pytest"),
        ("import elsewhen as ew\n@ew.test\ndef f(world, tmp_path): pass", "t.py:f", "needs fixtures"),
        ("import elsewhen, functools\n@functools.cache\n@elsewhen.test\ndef f(world): pass", "t.py:f", "decorators"),
        ("\ndef f(:", "t.py:f", "t.py:2: SyntaxError"),
        ("\nimport no_such_module", "t.py:f", "ModuleNotFoundError at t.py:2"),
        ("raise SystemExit(0)", "t.py:f", "SystemExit"),
        ("raise ValueError('\\x1b[2J')", "t.py:f", "\\x1b[2J"),
    ],
)
def test_a_bad_target_is_named(elsewhen, write, source, target, cause):
    write("t.py", source)
    code, out, err = elsewhen("explore", target)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_a_target_that_skips_is_not_a_failure(elsewhen, write):
    write("t.py", "import pytest\ndef f(world): pytest.skip('not today')")
    code, _, err = elsewhen("explore", "t.py:f")
    assert (code, "not today" in err) == (2, True)


def test_invariants_that_were_asked_for_are_checked(elsewhen, write, shop):
    for target, kind in ((f"{shop}:fixed", "Placed"), (sample_path("starter"), "order")):
        write("mine.yaml", UNHEARD % kind)
        done = elsewhen("explore", target, "--invariants", "mine.yaml", "--budget", 2)
        assert done.out.startswith("FAIL: unheard")
        assert "--invariants=mine.yaml" in done.replay_command


@pytest.mark.parametrize(
    ("texts", "faults"),
    [
        (["crash, delay,", "drop"], ["crash", "delay", "drop"]),
        (["crash=0.25,delay:50%"], {"crash": 0.25, "delay": 0.5}),
        (["crash=0.5,delay"], {"crash": 0.5, "delay": 0.02}),
    ],
)
def test_faults_are_read_as_people_type_them(texts, faults):
    assert parse_faults(texts) == faults


@pytest.mark.parametrize("text", ["", "crash=often", "crash=0,5", "crash,crash=0.1"])
def test_ambiguous_faults_are_refused(text):
    with pytest.raises(InputError):
        parse_faults([text])
