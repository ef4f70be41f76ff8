"""The `module-*` rules."""

from nncheck.rules.wiring.faults import check

__all__ = ["check"]
