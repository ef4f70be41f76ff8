"""Find what a file holds to TorchScript, and compile it."""

from dataclasses import dataclass
from functools import cached_property

from nncheck.analysis.index.mentions import is_program, scripting_scopes
from nncheck.analysis.names.scopes import Class, Function, Module, Scope, Site
from nncheck.analysis.python.domain import Observer
from nncheck.analysis.python.instances import Builder
from nncheck.analysis.python.values import Arguments, Closure, Object, Value
from nncheck.analysis.script.compiler import Compiler, reachable
from nncheck.analysis.script.model import Compiled, Fault
from nncheck.facts.script_limits import ENTRY_POINTS, SCRIPTING
from nncheck.source import tree


@dataclass
class Root:
    """Something that is scripted. If it `is_evident`, the code itself scripts this very thing."""

    site: Site
    compiled: Compiled
    is_evident: bool
    has_defaults: bool = False
    """Whether it is an instance that is built with its class's default arguments."""
    cls: Class | None = None
    """The class of an instance that the code itself does not script."""

    @cached_property
    def reached(self) -> dict[Compiled, list[Site]]:
        """All that is compiled with it, each with the places through which it is reached."""
        return dict(reachable(self.compiled))

    @cached_property
    def faulty_sites(self) -> set[Site]:
        return {fault.site for record in self.reached for fault in record.faults}


class _ScriptCalls(Observer):
    follows_every_call = True

    def __init__(self) -> None:
        self.seen: list[tuple[Site, Value]] = []

    def scripted(self, site: Site, value: Value) -> None:
        self.seen.append((site, value))


def find_roots(
    module: Module, builder: Builder, compiler: Compiler, script_all: bool
) -> list[Root]:
    definitions, roots = list(module.definitions()), []
    scripting = scripting_scopes([module, *definitions])
    runners: list[Scope] = [module] if scripting or is_program(module) else []
    for definition in definitions if scripting is not None or script_all else ():
        site = Site(definition.parent, definition.node)
        if not definition.decorators.keys().isdisjoint(SCRIPTING):
            roots += [Root(site, part, True) for part in _compile(compiler, definition)]
        elif isinstance(definition, Class):
            is_built = definition.is_module and "torch.jit.interface" not in definition.decorators
            if is_built and (script_all or _is_meant_for_scripting(definition)):
                for made in builder.variants(definition):
                    has_defaults = not made.arguments.named
                    roots.append(
                        Root(site, compiler.instance(made), False, has_defaults, definition)
                    )
        elif scripting and definition in scripting:
            runners.append(definition)
        elif script_all and _builds_module(definition):
            interpreter = builder.interpreter(True)
            interpreter.is_coarse = True
            result = interpreter.run(definition, definition.node, Arguments(), {})
            if isinstance(result, Object) and result.is_module:
                cls = result.cls if isinstance(result.cls, Class) else None
                roots.append(Root(site, compiler.instance(result), False, cls=cls))
    for scope in runners:
        for guess in (True, False):
            for site, value in _scripted_values(scope, builder, guess):
                if isinstance(value, Class) and value.is_module:
                    message = (
                        f"`{value.name}` is a class; only an instance of a module can be scripted"
                    )
                    fault = Fault("python-call", site, message)
                    roots.append(Root(site, Compiled(faults=[fault]), True))
                roots += [Root(site, part, True) for part in _compile(compiler, value)]
    return roots


def _compile(compiler: Compiler, value: Value) -> list[Compiled]:
    if isinstance(value, Closure) and isinstance(value.node, tree.FunctionDef):
        value = value.scope.define(value.node)
    if isinstance(value, Object):
        if value.is_module:
            return [compiler.instance(value)]
        value = value.cls
    if isinstance(value, Class) and not value.is_module:
        if value.node.type_parameters or "typing.Generic" in value.external_bases:
            message = f"TorchScript does not support scripting the generic class `{value.name}`"
            return [Compiled(faults=[Fault("syntax", Site(value.parent, value.node), message)])]
        return [compiler.module(compiler.script_class(value))]
    is_function = isinstance(value, Function) and not value.has_receiver
    return compiler.versions(value, None) if is_function and isinstance(value, Function) else []


def _is_meant_for_scripting(cls: Class) -> bool:
    marks = {name for method in cls.functions for name in method.decorators}
    return not marks.isdisjoint(ENTRY_POINTS)


def _builds_module(function: Function) -> bool:
    """Whether it is a factory: its arguments to a module's constructor tell how that is built."""
    for statement in function.statements if function.owner is None else ():
        if isinstance(statement, tree.Assign | tree.Return) and isinstance(
            statement.value, tree.Call
        ):
            cls = function.resolve(statement.value.func)
            if isinstance(cls, Class) and cls.is_module:
                return True
    return False


def _scripted_values(scope: Scope, builder: Builder, guess: bool) -> list[tuple[Site, Value]]:
    calls = _ScriptCalls()
    interpreter = builder.interpreter(guess, calls)
    if isinstance(scope, Function):
        interpreter.run(scope, scope.node, Arguments(), {})
    else:
        interpreter.run_body(scope, scope.body, {"__name__": "__main__"})
    return list(calls.seen)
