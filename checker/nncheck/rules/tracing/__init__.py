"""`export-*` and `compile-*`: what the two tracing converters refuse, change or do slowly."""

from nncheck.rules.tracing.faults import check_compile, check_export, surveyed

__all__ = ["check_compile", "check_export", "surveyed"]
