"""What a fix may break in the files that import its own. A rule sees none of those."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from nncheck.analysis.project import Project
from nncheck.analysis.scopes import Class, External, Function, Module
from nncheck.rules.outcome import Fix
from nncheck.rules.safety.compiling import hook_inputs
from nncheck.rules.safety.readers import identifiers, reads_annotations, star_sources
from nncheck.source import tree
from nncheck.source.file import SourceError

_REGISTRATIONS = ("register_forward_hook", "register_forward_pre_hook")


class Dependents:
    """`files` are those to be fixed, and all that import them."""

    def __init__(self, project: Project, files: Sequence[Path]) -> None:
        self._project = project
        self._modules: list[Module] = []
        for file in files:
            with suppress(SourceError):  # the check reports it
                self._modules.append(project.module(file))

    def may_break(self, fix: Fix) -> bool:
        module, offset = self._project.module(Path(fix.path)), fix.edits[0][0]
        if any(self._shadows(module, *wanted) for wanted in fix.imports):
            return True
        function = _signature_at(module, offset)
        if function is None:
            return False
        if (function.owner or function).name in self._names_beside_readers:
            return True
        returns = function.node.returns
        if returns and returns.start <= offset:  # an override may be what the annotation describes
            return (function.owner, function.name) in self._overridden
        # A scripted hook has to repeat the exact types of the parameters of `forward`.
        return function.name == "forward" and len(function.node.parameters) - 1 in self._hook_sizes

    def _shadows(self, module: Module, source: str, name: str | None) -> bool:
        """Whether `import *` would pass a new import on, to where the name means something else."""
        bound, meant = name or source, External(f"{source}.{name}" if name else source)
        return module.exports(bound) and any(
            other.own(bound) not in (None, meant)
            or (other.own(bound) is None and bound in identifiers(other))
            for other in self._modules
            if module in star_sources(other)
        )

    @cached_property
    def _names_beside_readers(self) -> set[str]:
        return {name for m in self._modules if reads_annotations(m) for name in identifiers(m)}

    @cached_property
    def _overridden(self) -> set[tuple[object, str]]:
        classes = [d for m in self._modules for d in m.definitions() if isinstance(d, Class)]
        return {(base, name) for cls in classes for base in cls.mro[1:] for name in cls.bindings}

    @cached_property
    def _hook_sizes(self) -> set[int]:
        found = (hook_inputs(hook) for module in self._modules for hook in _hooks(module))
        return {len(inputs.items) for inputs in found if inputs}


def _signature_at(module: Module, offset: int) -> Function | None:
    for function in module.definitions():
        if isinstance(function, Function):
            node = function.node
            if node.start <= offset < max(node.body[0].start, (node.type_comment or node).end):
                return function
    return None


def _hooks(module: Module) -> Iterator[Function]:
    for node in tree.walk(*module.body):
        match node:
            case tree.Call(func=tree.Attribute(attr=method)) if method in _REGISTRATIONS:
                for hook in [*node.args, *(keyword.value for keyword in node.keywords)]:
                    local = [d for d in module.definitions() if d.name == tree.dotted(hook)]
                    named = [module.resolve(hook), *local]
                    yield from (each for each in named if isinstance(each, Function))
