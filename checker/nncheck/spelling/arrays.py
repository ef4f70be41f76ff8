"""Write a tensor with its dtype and axes, as jaxtyping does."""

import re

from nncheck.spelling.speller import Speller, Unspellable
from nncheck.types import ArrayType
from nncheck.types.axes import DTYPE_CLASSES

PACKAGE = "jaxtyping"
_WORD = r"[\w+*/()-]+"
_LOOKS_LIKE_PYTHON = re.compile(rf"(\.\.\.|{_WORD})( \*{_WORD})?( #.*)?")


def spell_array(speller: Speller, array: ArrayType) -> str:
    """Raises Unspellable."""
    dtype = next(name for name, dtypes in DTYPE_CLASSES.items() if dtypes == array.dtypes)
    axes = " ".join(map(str, array.axes))
    # Linters would take it for names that are not defined, or drop the quotes from it.
    is_harmless = not (speller.scope.module.postpones_annotations or re.search(r"[^\d.]", axes))
    space = " " * bool(_LOOKS_LIKE_PYTHON.fullmatch(axes) and not is_harmless)
    return f'{_name(speller, dtype)}[{speller.type(array.fallback)}, "{space}{axes}"]'


def _name(speller: Speller, dtype: str) -> str:
    """By itself if that name is free, and else through the package."""
    scope, module = speller.scope, speller.scope.module
    if known := speller.imported_as(f"{PACKAGE}.{dtype}"):
        return known[0]
    for bound, wanted in ((dtype, (PACKAGE, dtype)), (PACKAGE, (PACKAGE, None))):
        is_taken = bound in module.bindings or bound in module.rebound or scope.lookup(bound)
        may_come = bound == dtype and "*" in module.bindings  # by a star import
        if not (is_taken or may_come):
            speller.imports.add(wanted)
            return dtype if bound == dtype else f"{PACKAGE}.{dtype}"
    raise Unspellable(f"`{dtype}` and `{PACKAGE}` mean something else in this file")
