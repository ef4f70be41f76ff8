"""The paths under which torch keeps the global hooks and its helpers for modules."""

from typing import TYPE_CHECKING

from nnref import _missing
from nnref.nn.module import Module
from nnref.nn.modules import module, utils

__all__ = ["Module", "module", "utils"]

if not TYPE_CHECKING:
    __getattr__ = _missing.module_getattr(__name__)
