"""Compile a function with another type for a parameter, to see whether a fix is safe."""

from dataclasses import replace

from nncheck.analysis.scopes import Function
from nncheck.analysis.script.compiler import Compiler, reachable
from nncheck.analysis.script.model import Compiled
from nncheck.analysis.script.statements import Body
from nncheck.source import tree
from nncheck.types import Type


def would_compile(compiler: Compiler, record: Compiled, parameter: str, type_: Type) -> bool:
    """Whether the body would have no fault, and the result that callers have now."""
    return _attempt(compiler, record, parameter, type_) is not None


def keeps_compiling(
    compiler: Compiler, function: Function, parameter: str, type_: Type, *seen: Compiled
) -> bool:
    """Whether each instance that compiles a function still would. `seen` are some of them.

    A use that all known instances prune is compiled for some other, and may fail there.
    """
    owner = function.owner if function.has_receiver else None
    if owner is not None and owner.is_module:
        types = [compiler.module_type(made) for made in compiler.builder.variants(owner)]
        records = [compiler.function(function, each) for each in types]
    else:
        records = [compiler.function(function, compiler.script_class(owner) if owner else None)]
    working = [record for record in (*records, *seen) if not record.faults]
    trials = [_attempt(compiler, record, parameter, type_) for record in working]
    if None in trials:
        return False
    written = {
        target for item in function.statements if isinstance(item, tree.Assign)
        for target in item.targets
    }  # fmt: skip
    names = (node for node in tree.walk(*function.body) if isinstance(node, tree.Name))
    uses = (node for node in names if node.id == parameter and node not in written)
    return not trials or all(any(t and use in t.types for t in trials) for use in uses)


def _attempt(compiler: Compiler, record: Compiled, parameter: str, type_: Type) -> Compiled | None:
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
