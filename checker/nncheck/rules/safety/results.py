"""Whether the annotation of a function's result can be replaced."""

from nncheck.analysis.index.matching import fits, is_unknown
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Function, Site
from nncheck.analysis.python.contradiction import contradicting
from nncheck.analysis.python.values import type_of
from nncheck.analysis.script.compiler import Compiler
from nncheck.rules.base import silenced_lines
from nncheck.rules.disagreement import is_reordered
from nncheck.rules.safety.certain import certain_results
from nncheck.rules.safety.compiling import never_compiles
from nncheck.rules.type_ignores import is_ignored
from nncheck.types import NONE, Type, alternatives


def is_certainly_false(function: Function) -> bool:
    """Whether no call can return what is promised, even if every other annotation is wrong."""
    promised = declared(function.parent, function.node.returns)
    results = certain_results(function)
    return bool(results) and all(
        contradicting(result, promised, tuple_is_list=True) for result in results
    )


def corrects(compiler: Compiler, function: Function, type_: Type) -> bool:
    """Whether a type is true of every result, and the function's annotation of none."""
    return (
        type_ != NONE  # such a body is mostly a placeholder, and the annotation is for overrides
        and is_certainly_false(function)
        and not is_reordered(declared(function.parent, function.node.returns), type_)
        and always_returns(compiler, function, type_)
        and never_compiles(compiler, function)
    )


def always_returns(compiler: Compiler, function: Function, type_: Type) -> bool:
    """Whether every result in Python is of this type, if the parameters are as annotated."""
    results = compiler.builder.results(function)
    found = [option for result in results for option in alternatives(type_of(result))]
    return (
        bool(found)
        and all(not is_unknown(each) and fits(each, type_) for each in found)
        and not any(contradicting(r, type_, tuple_is_list=False) for r in certain_results(function))
        and not _has_silenced_parameter(function)
    )


def _has_silenced_parameter(function: Function) -> bool:
    file = function.module.file
    nodes = [parameter.annotation for parameter in function.node.parameters if parameter.annotation]
    return any(is_ignored(Site(function, node), "annotation-argument") for node in nodes) or any(
        name in ("annotation", "annotation-argument")
        for node in nodes
        for name in silenced_lines(file).get(file.position(node.start)[0], ())
    )
