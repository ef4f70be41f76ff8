"""Find the user's line behind an error of torch's."""

import ast
import re
import traceback
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import FunctionType

from torch.nn import Module

from nncheck.runtime.annotations.declared import attribute_annotations
from nncheck.runtime.files import FunctionNode, NoSource, class_place, file_of, source_file
from nncheck.runtime.functions import functions_behind
from nncheck.runtime.journal import Place
from nncheck.runtime.replay import messages
from nncheck.runtime.replay.hooks import Hook, failed_hook
from nncheck.runtime.replay.jobs import Job
from nncheck.runtime.scope import Scope, absolute
from nncheck.runtime.splice import parameter_nodes
from nncheck.runtime.writes import first_write


@dataclass(frozen=True, slots=True)
class Blame:
    """`culprit` is the submodule that was being converted or run, and `path` leads to it.

    `library` is the line that torch named, where that is in a function that is not the user's.
    `owner` is the culprit's class, or else the nearest of the user's that holds it.
    `hook` is set if the fault is in one of the culprit's hooks.
    """

    place: Place
    culprit: Module
    path: str
    in_foreign_layer: bool
    causes: tuple[Place, ...]
    library: Place | None
    owner: type | None
    hook: Hook | None


def methods_of(cls: type, scope: Scope) -> dict[str, FunctionType]:
    """The methods that the user wrote, as an instance of the class sees them."""
    members = {name: each for base in reversed(cls.__mro__) for name, each in vars(base).items()}
    return {
        name: function
        for name, member in members.items()
        for function in functions_behind(member)
        if scope.has_function(function) and function.__code__.co_name != "<lambda>"
    }


def definition(function: FunctionType) -> tuple[str, FunctionNode]:
    file = file_of(function)
    return file.path, file.function_node(function.__code__)


def entry_place(module: Module, method: str, job: Job, scope: Scope) -> Place:
    """The line to blame when nothing narrower is known: the method that was called."""
    name = "forward" if method == "__call__" else method
    if function := methods_of(type(module), scope).get(name):
        with suppress(NoSource):
            path, node = definition(function)
            return Place(path, node.lineno, "definition")
    return class_place(type(module)) if scope.has_class(type(module)) else job.place


def blame(error: Exception, root: Module, job: Job, scope: Scope) -> Blame:
    paths = {id(module): path for path, module in root.named_modules()}
    frames = list(traceback.walk_tb(error.__traceback__))
    path = ""
    for frame, _ in frames:
        for first in frame.f_code.co_varnames[: min(1, frame.f_code.co_argcount)]:
            path = paths.get(id(frame.f_locals.get(first)), path)
    named = [Place(absolute(file), line) for file, line in messages.locations(error)]
    hook = failed_hook(error, root, path, named, job)
    path = hook.path if hook else path
    culprit = root.get_submodule(path)

    raised = [
        Place(absolute(frame.f_code.co_filename), line)
        for frame, line in reversed(frames)
        if scope.has_module(frame.f_globals) and frame.f_code.co_name != "to_torchscript"
    ]
    own = next((place for place in (*named, *raised) if scope.has_path(place.path)), None)
    library = next((place for place in named[:1] if not scope.has_path(place.path)), None)
    if hook and (not own or (hook.odd_form and not any(map(hook.spans, raised)))):
        own, library = hook.place(scope), None  # the compiler misreads these, and so their lines
    place = own or _use_of(_callee(library, error), culprit, scope)
    place = place or _unlocated(str(error), culprit, job, scope)
    foreign = place is None
    owner = _nearest_own_class(root, path, scope)
    place = place or job.sites.get(path) or (class_place(owner) if owner else job.place)
    causes = () if foreign else tuple(_causes(str(error), place, root, scope))
    return Blame(place, culprit, path, foreign, causes, None if foreign else library, owner, hook)


def _callee(library: Place | None, error: Exception) -> str | None:
    """The name of the function that the compiler stopped in, or could not even look into."""
    if library:
        with suppress(NoSource):
            function = source_file(library.path).function_at(library.line)
            return function.name if function else None
    elif "cannot create weak reference" in str(error):
        frame = list(traceback.walk_tb(error.__traceback__))[-1][0]
        for value in frame.f_locals.values():
            if callable(value) and f"{type(value).__name__}' object" in str(error):
                return getattr(value, "__name__", None)
    return None


def _use_of(callee: str | None, culprit: Module, scope: Scope) -> Place | None:
    """Where the culprit calls a function of that name. The parser names no caller."""
    if not callee or callee == "forward":
        return None
    methods = methods_of(type(culprit), scope)
    with suppress(NoSource):
        for name in sorted(
            methods.keys() - {"__init__"}, key=lambda each: (each != "forward", each)
        ):
            path, node = definition(methods[name])
            if lines := [
                call.lineno
                for call in ast.walk(node)
                if isinstance(call, ast.Call)
                and ast.unparse(call.func).rpartition(".")[2] == callee
            ]:
                return Place(path, min(lines))
    return None


def _unlocated(text: str, culprit: Module, job: Job, scope: Scope) -> Place | None:
    """A place for a message that names no line, from the attribute or text that it quotes."""
    quoted = re.findall(r"'([^'\n]+)'", text) + re.findall(r"attribute ([\w.]+)", text)
    if not scope.has_class(type(culprit)):
        return None
    for name, place, spelt in _attributes(type(culprit), scope):
        if spelt in quoted or name in (each.rpartition(".")[2] for each in quoted):
            return place
    for comment in re.findall(r"# type:.*", text):
        for function in methods_of(type(culprit), scope).values():
            with suppress(NoSource):
                path, node = definition(function)
                if node.type_comment and node.type_comment.strip() in comment:
                    return Place(path, node.lineno, "result")
    return entry_place(culprit, "forward", job, scope)


def _attributes(cls: type, scope: Scope) -> Iterator[tuple[str, Place, str]]:
    for base in filter(scope.has_class, cls.__mro__):
        with suppress(NoSource):
            for name, annotation in attribute_annotations(base).items():
                yield name, annotation.place, annotation.text


def _nearest_own_class(root: Module, path: str, scope: Scope) -> type | None:
    if scope.has_class(cls := type(root.get_submodule(path))):
        return cls
    return _nearest_own_class(root, path.rpartition(".")[0], scope) if path else None


def _causes(text: str, place: Place, root: Module, scope: Scope) -> Iterator[Place]:
    """The annotations that the error is about."""
    if place.part in ("attribute", "result"):
        yield place
    with suppress(NoSource):
        around = source_file(place.path).function_at(place.line)
        if around and "Return value was annotated" in text:
            yield Place(place.path, around.lineno, "result")
    callee = re.search(r"(\w+)\(__torch__[\w.]*?\.(\w+) self", text)
    argument = re.search(r"for argument '(\w+)'", text)
    if callee and argument:
        for cls in {type(each) for each in root.modules() if type(each).__name__ == callee[2]}:
            if function := methods_of(cls, scope).get(callee[1]):
                with suppress(NoSource):
                    path, node = definition(function)
                    if argument[1] in (each.arg for each in parameter_nodes(node)):
                        yield Place(path, node.lineno, "parameter", argument[1])


def writer_of(target: str, cls: type, scope: Scope) -> Place | None:
    """The first line, outside `__init__`, that writes to `target`, such as `self.count`."""
    for name, function in methods_of(cls, scope).items():
        if name != "__init__":
            with suppress(NoSource):
                path, node = definition(function)
                if line := first_write(node, target):
                    return Place(path, line)
    return None
