"""The conformance kit: the whole EventStore contract as tests. It needs the `conformance` extra."""

from elsewhen_spi.conformance.rig import ContractBroken
from elsewhen_spi.conformance.suite import check_store, conformance_suite

__all__ = ["ContractBroken", "check_store", "conformance_suite"]
