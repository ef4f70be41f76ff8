"""Whether a local variable can be given an annotation."""

from collections.abc import Iterator

from nncheck.analysis.index.matching import fits, is_unknown
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Function, bound_names
from nncheck.analysis.python.contradiction import contradicting
from nncheck.analysis.python.values import Value
from nncheck.analysis.script.compiler import Compiler
from nncheck.facts.script_types import DICT, LIST, held
from nncheck.rules.safety.compiling import for_any_instance, never_compiles
from nncheck.source import tree
from nncheck.types import ANY, NEVER, TENSOR, Type


def can_declare(compiler: Compiler, function: Function, name: str, type_: Type) -> bool:
    """Whether nothing scripts as it is, and all that any instance stores is of this type."""
    if not never_compiles(compiler, function):
        return False
    record, stored = for_any_instance(compiler, function), list(_stored(function, name, type_))
    types, end = record.types, max((value.end for value, _ in stored), default=0)
    for fault in record.faults:  # past a faulty assignment, other variables may have wrong types
        statement = fault.statement
        is_binding = isinstance(statement, tree.Stmt) and bool(bound_names(statement))
        if is_binding and fault.site.node.end < end and fault.kind != "variable-type":
            return False
    variables: dict[str, Value] = dict.fromkeys(function.bindings, ANY)
    variables |= {n.id: TENSOR for n in types if isinstance(n, tree.Name) and types[n] == TENSOR}
    for parameter in function.node.parameters:
        if parameter.annotation and function.bindings.get(parameter.name) == [parameter]:
            variables[parameter.name] = declared(function.parent, parameter.annotation)
    python = compiler.builder.interpreter(None)
    return all(
        not is_unknown(found := types.get(value, ANY))
        and fits(found, wanted)
        # To the compiler, a dtype is an int.
        and not contradicting(
            python.evaluate_in(function, value, variables), wanted, tuple_is_list=True
        )
        for value, wanted in stored
    )


def _stored(function: Function, name: str, type_: Type) -> Iterator[tuple[tree.Expr, Type]]:
    """Each value that goes into a variable after its first, and the type that it must have."""
    for binding in function.bindings[name][1:]:
        match binding:
            case tree.Assign(targets=[tree.Name()]) | tree.AugAssign():
                yield binding.value, type_
            case _:
                yield tree.Expr(binding.start, binding.end), NEVER
    *keys, item = held(type_, LIST) or held(type_, DICT) or (ANY,)
    for node in tree.walk(*function.body) if item is not ANY else ():
        match node:
            case tree.Assign(targets=[tree.Subscript(value=tree.Name(id=owner)) as target]):
                if owner == name:
                    yield from ((target.index, key) for key in keys)
                    yield node.value, item
            case tree.Call(
                func=tree.Attribute(value=tree.Name(id=owner), attr=method), args=[*_, last]
            ) if owner == name:
                if method in ("append", "insert", "setdefault"):
                    yield last, item
                elif method in ("extend", "update"):
                    yield last, type_
