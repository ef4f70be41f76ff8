"""What `self` is, when a method is summarised for every instance of its class."""

import re

from nncheck.analysis.aliases.model import Known
from nncheck.analysis.aliases.suspects import text_of
from nncheck.analysis.names.scopes import Class, Function
from nncheck.analysis.python.instances import Builder
from nncheck.analysis.python.values import Arguments, Object, either, options, widened
from nncheck.types import ANY

# `if norm is None: norm = nn.LayerNorm` and `norm = norm or partial(...)`
_DEFAULT_IN_BODY = re.compile(
    r"(?:if (\w+) is None:\s+\1 = |\b(\w+) = \2 or )(?:partial\(|[\w.]*\b[A-Z][a-z]\w*$)", re.M
)


def instances(builder: Builder, cls: Class) -> list[Object]:
    """One whose arguments are not known, which stands for all.

    If layers or functions are defaults of the constructor, another has those: it shows more.
    """
    general = builder.general(cls)
    constructor = cls.member("__init__")
    named = dict(general.arguments.named)
    if isinstance(constructor, Function):
        named |= {a or b: None for a, b in _DEFAULT_IN_BODY.findall(text_of(constructor))}
    return [_instance(builder, general, given) for given in ([{}, named] if named else [{}])]


def _instance(builder: Builder, like: Object, named: dict[str, Known]) -> Object:
    made = builder.interpreter(None).new(like.cls, Arguments([], named, exact=False), like.site)
    attributes = made.state.attributes
    attributes |= {name: _at_any_time(known) for name, known in attributes.items()}
    return made


def _at_any_time(known: Known) -> Known:
    """Users set flags and fill in placeholders from outside."""
    return ANY if known is None else either(map(widened, options(known)))
