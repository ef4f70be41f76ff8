"""What a fix may break in, or through, files other than its own. A rule sees none of those."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from nncheck.analysis.names.project import Project
from nncheck.analysis.names.scopes import Class, External, Function, Module
from nncheck.rules.outcome import Fix
from nncheck.rules.safety.compiling import hook_inputs
from nncheck.rules.safety.readers import Readers, handed_away, identifiers, star_sources
from nncheck.source import tree
from nncheck.source.file import SourceError

_REGISTRATIONS = ("register_forward_hook", "register_forward_pre_hook")


class Dependents:
    """`importers` gives the files that may import some others, however indirectly."""

    def __init__(
        self, project: Project, files: list[Path], importers: Callable[[list[Path]], list[Path]]
    ) -> None:
        self._project = project
        self._importers_of = cache(lambda path: {path, *importers([path])})
        self._identifiers, self._handed_away = cache(identifiers), cache(handed_away)
        self._readers = Readers()
        self._modules: list[Module] = []
        for file in sorted({*files, *importers(files)}):
            with suppress(SourceError):  # the check reports it
                self._modules.append(project.module(file))

    def may_break(self, fix: Fix) -> bool:
        module, offset = self._project.module(Path(fix.path)), fix.edits[0][0]
        if any(self._shadows(module, *wanted) for wanted in fix.imports):
            return True
        function = _signature_at(module, offset)
        if function is None:
            return False
        importers, returns = self._importers_of(module.path), function.node.returns
        if any(self._reads(m, function) for m in self._modules if m.path in importers):
            return True
        if returns and returns.start <= offset:  # an override may be what the annotation describes
            return (function.owner, function.name) in self._overridden
        # A scripted hook has to repeat the types of the inputs of `forward`.
        users = [user for user, n in self._hooks if n == len(function.node.parameters) - 1]
        return function.name == "forward" and any(user.path in importers for user in users)

    def _reads(self, user: Module, function: Function) -> bool:
        """Whether a file may read the annotations of a function, or have them read."""
        name = (function.owner or function).name
        return (user is function.module or name in self._identifiers(user)) and (
            not self._handed_away(user).isdisjoint((name, function.name))
            or self._readers.are_used_by(user)
        )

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
    def _overridden(self) -> set[tuple[object, str]]:
        classes = [d for m in self._modules for d in m.definitions() if isinstance(d, Class)]
        return {(base, name) for cls in classes for base in cls.mro[1:] for name in cls.bindings}

    @cached_property
    def _hooks(self) -> list[tuple[Module, int]]:
        """The files that register a typed hook, each with the number of its inputs."""
        found = ((m, hook_inputs(hook)) for m in self._modules for hook in _registered_hooks(m))
        return [(module, len(inputs.items)) for module, inputs in found if inputs]


def _signature_at(module: Module, offset: int) -> Function | None:
    for function in module.definitions():
        if isinstance(function, Function):
            node = function.node
            if node.start <= offset < max(node.body[0].start, (node.type_comment or node).end):
                return function
    return None


def _registered_hooks(module: Module) -> Iterator[Function]:
    for node in tree.walk(*module.body):
        match node:
            case tree.Call(func=tree.Attribute(attr=method)) if method in _REGISTRATIONS:
                for hook in [*node.args, *(keyword.value for keyword in node.keywords)]:
                    local = [d for d in module.definitions() if d.name == tree.dotted(hook)]
                    named = [module.resolve(hook), *local]
                    yield from (each for each in named if isinstance(each, Function))
