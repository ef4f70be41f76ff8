"""The cells that a kernel has run, and the earlier ones that each of them rests on.

A cell is checked with those alone, so earlier experiments do not slow its check.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nncheck.analysis.names.scopes import bound_names, nested_statements, target_names
from nncheck.source import tree
from nncheck.source.cells import Cells
from nncheck.source.file import LINE_END
from nncheck.source.parsing import parse
from nncheck.source.workers import with_room

_ANY_NAME = "*"


@dataclass(eq=False)
class Run:
    """One run of a cell. It may reach what comes from the `packages`, and what is `called`."""

    number: int
    text: str
    body: list[tree.Stmt]
    starts: list[int]
    """The line of the cell on which each statement of the body starts."""
    called: set[str] = field(default_factory=set)
    packages: set[str] = field(default_factory=set)
    needs: set["Run"] = field(default_factory=set)

    def cells(self) -> list[str | None]:
        """Its text and those that it rests on, each at the place of its number."""
        found: list[str | None] = [None] * self.number
        waiting = [self]
        for run in waiting:
            if found[run.number - 1] is None:
                found[run.number - 1] = run.text
                waiting += run.needs
        return found


@dataclass(slots=True)
class _Binding:
    """The `runs` have bound the name, or may have changed its value since."""

    runs: set[Run]
    leads_to: set[str]
    changes: set[str]
    """For a function or a class: the globals that its code may change."""
    package: str


class History:
    """`namespace` is the kernel's own, of whose values only the classes are looked at."""

    def __init__(self, namespace: Mapping[str, object]) -> None:
        self._namespace = namespace
        self._bindings: dict[str, _Binding] = {}

    def upcoming(self, number: int, text: str) -> Run | None:
        """None for a cell that does not parse. Raises SourceError."""
        if (file := Cells(Path("<cell>"), [text])).broken:
            return None
        body = with_room(lambda: parse(file.code))
        firsts = (min(n.start for n in (s, *getattr(s, "decorators", ()))) for s in body)
        run = Run(number, text, body, [file.span(at, at).line for at in firsts])
        calls = (node for node in tree.walk(*body) if isinstance(node, tree.Call))
        run.called = self._reached(c.func.id for c in calls if isinstance(c.func, tree.Name))
        names = self._reached({_ANY_NAME, *_read(body, set())})
        known = [self._bindings[name] for name in names if name in self._bindings]
        run.needs = {earlier for each in known for earlier in each.runs}
        run.packages = {each.package for each in known if each.package}
        imports = (node for node in tree.walk(*body) if isinstance(node, tree.Import))
        run.packages.update(_package(node, alias) for node in imports for alias in node.names)
        return run

    def add(self, run: Run, failed_at: int | None = None) -> None:
        """From the statement that has failed on, what the cell binds is not known."""
        if failed_at is not None:
            if cut := self.upcoming(run.number, _cut(run, failed_at)):
                self.add(cut)
            return
        for statement in run.body:
            fresh: set[str] = set()
            leads_to = self._reached(_read([statement], fresh))
            for inner in nested_statements([statement]):
                self._bind(inner, run, leads_to, fresh)
            for name in self._changed(statement) & self._bindings.keys():
                self._bindings[name].runs.add(run)
                self._bindings[name].leads_to |= leads_to

    def _bind(self, statement: tree.Stmt, run: Run, leads_to: set[str], fresh: set[str]) -> None:
        """A name that is not `fresh` may have kept its value."""
        inner = tree.walk(*statement.body) if isinstance(statement, tree.Definition) else ()
        changes = {name for node in inner for name in self._changed_by(node)}
        aliases = statement.names if isinstance(statement, tree.Import) else ()
        for number, name in enumerate(bound_names(statement)):
            package = _package(statement, aliases[number]) if aliases else ""
            new = _Binding({run}, set(leads_to), changes, package)
            if name not in fresh and (old := self._bindings.get(name)):
                new.runs |= old.runs
                new.leads_to |= old.leads_to
            self._bindings[name] = new

    def _reached(self, names: Iterable[str]) -> set[str]:
        found = set(names)
        waiting = list(found)
        for name in waiting:
            if binding := self._bindings.get(name):
                waiting += binding.leads_to - found
                found |= binding.leads_to
        return found

    def _changed(self, statement: tree.Stmt) -> set[str]:
        """The names whose values a statement of the top level may change in place."""
        if isinstance(statement, tree.Definition):  # a decorator may add it to a class
            return set(filter(self._is_changeable, _names(*statement.decorators)))
        changed = {name for node in tree.walk(statement) for name in self._changed_by(node)}
        for name in self._reached(_names(statement)) & self._bindings.keys():
            changed |= self._bindings[name].changes
        # It may be a part of a module that has a name of its own.
        return changed | set(filter(self._is_module, self._reached(changed)))

    def _is_module(self, name: str) -> bool:
        return hasattr(type(self._namespace.get(name)), "named_modules")

    def _is_changeable(self, name: str) -> bool:
        """Whether a function that is given it could change anything that the analysis follows."""
        kind = type(self._namespace.get(name))
        is_own = kind.__module__ == self._namespace.get("__name__") and not hasattr(kind, "__len__")
        return is_own or issubclass(kind, list | dict | type) or self._is_module(name)

    def _changed_by(self, node: tree.Node) -> Iterator[str]:
        match node:
            case tree.Assign(targets=targets):
                yield from _owners(targets)
            case tree.AnnAssign(target=one) | tree.AugAssign(target=one) | tree.Delete(target=one):
                yield from _owners([one])
            case tree.ExprStmt(value=tree.Call() as call):
                owners = self._bindings.keys() & _owners([call.func])
                yield from (name for name in owners if not self._bindings[name].package)
                given = (*call.args, *(keyword.value for keyword in call.keywords))
                yield from filter(self._is_changeable, _names(*given))


def _cut(run: Run, line: int) -> str:
    """The text up to the statement at a line, and then an unknown value for the other names."""
    done = max(0, sum(start <= line for start in run.starts) - 1)
    while done and run.starts[done - 1] == run.starts[done]:
        done -= 1
    rest = run.body[done:]
    names = {name for each in nested_statements(rest) for name in bound_names(each)}
    lines = LINE_END.split(run.text)[: run.starts[done] - 1] if done else []
    return "\n".join([*lines, *(f"{name} = __unknown__" for name in sorted(names - {_ANY_NAME}))])


def _read(body: Sequence[tree.Stmt], fresh: set[str]) -> Iterator[str]:
    """The names that statements need from before them. What they surely bind becomes `fresh`."""
    for statement in body:
        match statement:
            case tree.For():
                yield from _names(statement.iter) - fresh
                fresh.update(target_names(statement.target))
                yield from _read(statement.body + statement.orelse, fresh)
            case tree.With():
                yield from _names(*statement.items) - fresh
                fresh.update(bound_names(statement))
                yield from _read(statement.body, fresh)
            case tree.Assign():
                parts = (each for each in statement.targets if not isinstance(each, tree.Name))
                yield from _names(statement.value, *parts) - fresh
            case tree.If():
                yield from _names(statement.test) - fresh
                yield from _read(statement.body, set(fresh))
                yield from _read(statement.orelse, set(fresh))
            case _:
                yield from _names(statement) - fresh
        fresh.update(bound_names(statement))


def _names(*nodes: tree.Node) -> set[str]:
    """Those that some code mentions, less the variables of the functions in it.

    A list that it only appends to, such as a log of losses, does not count.
    """
    found, logs = set(), set()
    for node in tree.walk(*nodes, skip=(tree.FunctionDef,)):
        if isinstance(node, tree.Attribute) and node.attr == "append":
            logs.add(node.value)
        elif isinstance(node, tree.Name) and node not in logs:
            found.add(node.id)
        elif isinstance(node, tree.FunctionDef):
            own = {name for each in nested_statements(node.body) for name in bound_names(each)}
            own = own.union(each.name for each in node.parameters) - {*node.global_names}
            header = *node.decorators, *node.parameters, *filter(None, [node.returns])
            found |= _names(*header) | (_names(*node.body) - own)
    return found


def _owners(parts: Iterable[tree.Expr]) -> Iterator[str]:
    """`model`, for `model.layers[0]`."""
    for part in parts:
        if isinstance(part, tree.Tuple | tree.List):
            yield from _owners(part.items)
        elif isinstance(part, tree.Attribute | tree.Subscript):
            yield from (
                [part.value.id] if isinstance(part.value, tree.Name) else _owners([part.value])
            )
        elif isinstance(part, tree.Call):
            yield from _owners([part.func])


def _package(statement: tree.Stmt, alias: tree.Alias) -> str:
    return str(getattr(statement, "module", None) or alias.name).partition(".")[0]
