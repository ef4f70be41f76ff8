"""What the compiler does with a function on any instance, also one that the analysis never built.

A function that never compiles cannot be broken for TorchScript, whatever is changed in it.
"""

from collections.abc import Sequence
from dataclasses import replace

from nncheck.analysis.names.annotations import written
from nncheck.analysis.names.scopes import Function, nested_statements
from nncheck.analysis.script.compiler import Compiler, reachable
from nncheck.analysis.script.model import Compiled
from nncheck.analysis.script.statements import Body
from nncheck.source import tree
from nncheck.types import TupleType, Type


def for_any_instance(compiler: Compiler, function: Function) -> Compiled:
    """The function, compiled with nothing known of `self`: a subclass may change all of it."""
    if function.owner and function.has_receiver and not function.owner.is_module:
        return compiler.function(function, compiler.script_class(function.owner))
    names = [parameter.name for parameter in function.node.parameters]
    is_bound = function.has_receiver or names[:1] == ["self"]
    return compiler.function(function, compiler.any_module if is_bound else None)


def hook_inputs(function: Function) -> TupleType | None:
    """The inputs that a function names, if it has the form of a hook that can be scripted."""
    match function.node.parameters:
        case [_, tree.Parameter(annotation=tree.Expr() as node), *rest] if len(rest) < 2:
            inputs = written(function.parent, node)
            return inputs if isinstance(inputs, TupleType) and not function.has_receiver else None
    return None


def with_parameter(
    compiler: Compiler, record: Compiled, parameter: str, type_: Type
) -> Compiled | None:
    """The function with another type for a parameter. None for a fault, or for another result."""
    function, schema = record.function, record.schema
    if function is None or schema is None:
        return None
    arguments = [replace(a, type=type_) if a.name == parameter else a for a in schema.arguments]
    trial = Compiled(function, record.owner)
    result = compiler.annotation(function, function.node.returns, trial)
    found = Body(compiler, trial, function, record.owner).compile(arguments, result)
    known = {fault.site for used in record.uses for fault in used.faults}
    new = [f for part, _ in reachable(trial) for f in part.faults if f.site not in known]
    return trial if not new and (record.faults or found == schema.result) else None


def never_compiles(compiler: Compiler, function: Function) -> bool:
    if function.name == "__init__" and function.owner and function.owner.is_module:
        return True
    if hook_inputs(function):  # whether its first parameter is a module or a tensor is not known
        return False
    record = for_any_instance(compiler, function)
    faults = [f for f in record.faults if not (f.is_doubtful or f.is_about_absence)]
    if any(fault.statement is None for fault in faults):  # in the signature, or of syntax
        return True
    faulty = {f.statement for f in faults if not _is_in_arm(f.site.node, f.statement, record)}
    return _fails(function.body, faulty, record)


def may_leave(body: Sequence[tree.Stmt]) -> bool:
    """Whether what follows these statements may be skipped."""
    return any(
        isinstance(statement, tree.Return | tree.Raise)
        or (isinstance(statement, tree.Simple) and statement.keyword in ("break", "continue"))
        for statement in nested_statements(body)
    )


def _fails(body: Sequence[tree.Stmt], faulty: set[tree.Node | None], record: Compiled) -> bool:
    """Whether the compiler gets to a fault, whichever branches an instance prunes."""
    for statement in body:
        if statement in faulty:
            return True
        match statement:
            case tree.If():
                arms = statement.body, statement.orelse
                is_optional = _may_be_constant(statement.test, record)
            case tree.For():
                arms, is_optional = (statement.body, []), _may_be_modules(statement.iter, record)
            case tree.While() | tree.With():
                arms, is_optional = (statement.body, []), False
            case tree.Assert() if _may_be_constant(statement.test, record):
                return False
            case _:
                continue
        passing = [arm for arm in arms if not _fails(arm, faulty, record)]
        if len(passing) < (1 if is_optional else 2):
            return True
        if is_optional and any(map(may_leave, passing)):
            return False
    return False


def _is_in_arm(node: tree.Node, statement: tree.Node | None, record: Compiled) -> bool:
    """Whether it stands in a conditional expression or a comprehension that may be pruned."""
    return statement is not None and any(
        outer.start <= node.start and node.end <= outer.end
        for outer in tree.walk(statement)
        if (isinstance(outer, tree.IfExp) and _may_be_constant(outer.test, record))
        or (
            isinstance(outer, tree.Comprehension)
            and any(_may_be_modules(clause.iter, record) for clause in outer.clauses)
        )
    )


def _may_be_constant(test: tree.Expr, record: Compiled) -> bool:
    """Whether the compiler may settle a condition by what it knows of some instance."""
    match test:
        case tree.UnaryOp(op="not"):
            return _may_be_constant(test.operand, record)
        case tree.BoolOp():
            return _may_be_constant(test.left, record) or _may_be_constant(test.right, record)
        case tree.Compare():
            is_identity = test.ops in (["is"], ["is not"])
            return is_identity and any(each not in record.types for each in test.operands)
        case tree.Call():
            return test not in record.types and not (test.args and test.args[0] in record.types)
    return test not in record.types


def _may_be_modules(source: tree.Expr, record: Compiled) -> bool:
    """A loop over an empty container of modules is not compiled."""
    if isinstance(source, tree.Call) and tree.dotted(source.func) in ("enumerate", "zip"):
        return any(_may_be_modules(each, record) for each in source.args)
    is_range = isinstance(source, tree.Call) and tree.dotted(source.func) == "range"
    return not is_range and source not in record.types
