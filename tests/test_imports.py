"""import-linter holds the layers. This holds that there is no ring within one."""

from graphlib import CycleError, TopologicalSorter

import pytest

grimp = pytest.importorskip("grimp")  # it comes with import-linter

PACKAGES = "elsewhen", "elsewhen_invariants", "elsewhen_stores", "elsewhen_files", "elsewhen_spi"


def sort(graph):
    TopologicalSorter({module: graph.find_modules_directly_imported_by(module) for module in graph.modules}).prepare()


def test_no_import_ring_even_through_deferred_or_type_only_imports():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    sort(graph)
    graph.add_import(importer="elsewhen.world.core.scheduler", imported="elsewhen.world.core.kernel")
    with pytest.raises(CycleError):
        sort(graph)
