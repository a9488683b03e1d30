"""What pytest shows of a search."""

import sys

import pytest

NOISY = """
    import logging, os, warnings

    @ew.test(budget=20)
    def test_it(world):
        charges = charge_orders(world, idempotent={})
        print("printed", charges)
        os.write(2, b"written\\n")
        logging.warning("logged %s", charges)
        warnings.warn(f"warned {{charges}}")
        assert charges == [0, 1, 2]
"""


def count(result, *starts):
    return [sum(start in line and "(" not in line for line in result.outlines + result.errlines) for start in starts]


def test_a_failure_keeps_pytests_detail_and_shows_one_worlds_output(suite):
    result = suite.write(NOISY.format(False)).run()
    result.stdout.fnmatch_lines(
        ["E * At index 1 diff: 0 != 1", "*- elsewhen -*", "  @ew.pin(*", "printed [[]0, 0, 1, 2]"]
    )
    assert count(result, "printed", "written", "logged", "warned", "The fault:") == [1, 1, 1, 1, 1]
    assert "elsewhen/" not in result.stdout.str()


def test_a_pass_is_one_line_even_without_capture_but_keeps_its_warnings(suite):
    result = suite.write(NOISY.format(True)).run("-s", "-o", "log_cli=true")
    assert count(result, "printed", "written", "logged", "warned") == [0, 0, 0, 1]
    result.stdout.fnmatch_lines(
        ["*= elsewhen =*", "test_it.py::test_it PASS: 20 worlds; *", "*1 passed*"], consecutive=True
    )


def test_capturing_fixtures_hold_one_world_at_a_time(suite):
    result = suite.write("""
        import logging, warnings

        @ew.test(budget=5)
        def test_it(world, capsys, caplog, recwarn):
            fixed(world)
            print("once")
            logging.warning("once")
            warnings.simplefilter("always")
            warnings.warn("once")
            assert (capsys.readouterr().out, caplog.messages, len(recwarn)) == ("once\\n", ["once"], 1)
    """).run()
    result.assert_outcomes(passed=1)


def test_pdb_lands_in_the_shrunk_world(suite):
    suite.write(NOISY.format(False))
    stdin = b"p ('here', charges, len(world.store.read('orders')))\nc\n"
    words = ("-m", "pytest", "-p", "elsewhen.pytest_plugin", "--pdb")
    result = suite.pytester.run(sys.executable, *words, stdin=stdin, timeout=60)
    assert "('here', [0, 0, 1, 2], 3)" in result.stdout.str()


def test_ctrl_c_shows_what_was_found(suite):
    result = suite.write("""
        worlds = []

        @ew.test
        def test_it(world):
            worlds.append(world)
            if len(worlds) == 150:
                raise KeyboardInterrupt
            buggy(world)
    """).run(no_reraise_ctrlc=True)
    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines(["test_it.py::test_it", "*@ew.pin(*", "FAIL: *interrupted"])
