"""Forward hooks, which are compiled with their module and must fit its `forward`."""

from typing import TYPE_CHECKING

from nncheck.analysis.index.matching import fits
from nncheck.analysis.names.scopes import External, Function, Site
from nncheck.analysis.python.values import Closure, Partial, Value
from nncheck.analysis.script.model import Compiled, Fault, ModuleType
from nncheck.facts.operators import Schema
from nncheck.facts.script_limits import HOOKING_WRAPPERS
from nncheck.source import tree
from nncheck.types import ANY, NONE, TupleType, Type, spell

if TYPE_CHECKING:
    from nncheck.analysis.script.compiler import Compiler


def check(compiler: "Compiler", module: ModuleType, record: Compiled) -> None:
    schemas = compiler.forward_schemas(module) if module.hooks else ()
    output = schemas[0].result if len(schemas) == 1 else ANY
    for is_before, hook, site in module.hooks:
        if isinstance(hook, Closure) and isinstance(hook.node, tree.FunctionDef):
            hook = hook.scope.define(hook.node)
        if _removes_itself(hook, site):  # a call that is not seen may have done so
            continue
        if not isinstance(hook, Function):
            if isinstance(hook, External) and hook.name in HOOKING_WRAPPERS:
                message = f"`{hook.name}` adds a hook that cannot be scripted"
                record.faults.append(Fault("layer", site, message))
            elif isinstance(hook, Closure | Partial):
                record.faults.append(
                    Fault("hook", site, "a hook must be a plain function to be scripted")
                )
            output = output if is_before else ANY
            continue
        compiled = compiler.function(hook, module)
        problem = None
        if compiled.schema is not None and len(schemas) == 1:
            inputs = TupleType(tuple(argument.type for argument in schemas[0].arguments))
            problem = _problem(hook, compiled.schema, inputs, None if is_before else output)
            output = output if is_before else compiled.schema.result
        if problem is None:
            record.uses[compiled] = site
        else:  # what else is wrong in the hook may only follow from its signature
            message = f"the hook `{hook.name}` on `{module.name}` {problem}"
            record.faults.append(Fault("hook", Site(hook, hook.node), message, declaration=site))


def _removes_itself(hook: Value, site: Site) -> bool:
    """Whether it calls `remove` on the handle that its registration is assigned to."""
    hook = hook.callee if isinstance(hook, Partial) else hook
    parts = tree.walk(hook.node) if isinstance(hook, Function | Closure) else ()
    calls = (part for part in parts if isinstance(part, tree.Attribute) and part.attr == "remove")
    removed = {tree.last_name(call.value) for call in calls} - {""}
    stores = (s for s in site.scope.statements if getattr(s, "value", None) is site.node)
    return any(tree.last_name(tree.children(store)[0]) in removed for store in stores)


def _problem(hook: Function, schema: Schema, inputs: TupleType, output: Type | None) -> str | None:
    wanted = [inputs] if output is None else [inputs, output]
    if len(schema.arguments) != len(wanted):
        return f"must take {len(wanted) + 1} parameters"
    for argument, type_ in zip(schema.arguments, wanted, strict=True):
        type_ = type_ if type_ != TupleType(()) else argument.type
        if not (fits(argument.type, type_) and fits(type_, argument.type)):
            return f"must annotate `{argument.name}` as `{spell(type_)}`"
    if output is None:
        allowed = [NONE, inputs, *inputs.items[: len(inputs.items) == 1]]
        if hook.node.returns is None or not any(fits(schema.result, t) for t in allowed):
            return f"must annotate its result as `{spell(inputs)}` or `None`"
    return None
