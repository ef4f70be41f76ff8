"""What a function returns in Python, where `x.shape` is a tuple and not the compiler's list."""

from nncheck.analysis.annotations import declared
from nncheck.analysis.contradiction import contradicting
from nncheck.analysis.instances import Builder
from nncheck.analysis.matching import fits, is_unknown
from nncheck.analysis.scopes import Function
from nncheck.analysis.values import Value, type_of
from nncheck.types import Type, alternatives


def always_returns(builder: Builder, function: Function, type_: Type) -> bool:
    """Whether every result is known, and of this type."""
    return _are_all(builder.results(function), type_)


def corrects(builder: Builder, function: Function, type_: Type) -> bool:
    """Whether a type is true of every result, and the function's annotation of none."""
    results = builder.results(function)
    promised = declared(function.parent, function.node.returns)
    return _are_all(results, type_) and all(
        contradicting(result, promised, tuple_is_list=False) for result in results
    )


def _are_all(results: list[Value], type_: Type) -> bool:
    found = [option for result in results for option in alternatives(type_of(result))]
    return bool(found) and all(not is_unknown(each) and fits(each, type_) for each in found)
