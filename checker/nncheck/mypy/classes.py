"""Declare the attributes that a module class registers, so that mypy treats them as any other.

Names must exist before mypy analyses the methods, and types can be had only from the checker. So
the class hook declares the names, and puts a call at the top of the class body. The checker meets
that call in every mode, before the methods and before the cache is written, and it fills in the
types.
"""

from mypy import nodes
from mypy.copytype import copy_type
from mypy.nodes import CallExpr, ClassDef, ExpressionStmt, TempNode, TypeInfo, Var
from mypy.plugin import ClassDefContext, FunctionContext
from mypy.plugins.common import add_method_to_class
from mypy.semanal import SemanticAnalyzer
from mypy.server.trigger import make_trigger
from mypy.typeops import make_simplified_union
from mypy.types import CallableType, Instance, NoneType, Type, TypeVarType

from nncheck.facts.names import NNREF, Framework
from nncheck.mypy import notes
from nncheck.mypy.bodies import restore_bodies
from nncheck.mypy.choices import note_choices
from nncheck.mypy.contents import settle
from nncheck.mypy.filters import ErrorFilter
from nncheck.mypy.lookahead import Lookahead
from nncheck.mypy.modules import (
    UNKNOWN,
    belongs_to,
    checker_of,
    framework_of,
    instance_of,
)
from nncheck.mypy.notes import is_refined
from nncheck.mypy.overrides import CALL_METHODS
from nncheck.mypy.reading import FileIndexes, is_worth_reading
from nncheck.mypy.registered import registered_type
from nncheck.mypy.sequential import constructor_notes
from nncheck.mypy.sites import REGISTRATIONS, Action, FileIndex, Site
from nncheck.mypy.syntax import flatten, functions_in, names_bound

FILL_IN = "nncheck.mypy.fill_in_types"


def _is_silenced(api: SemanticAnalyzer) -> bool:
    return api.options.ignore_errors or api.cur_mod_node.path in api.errors.ignored_files


def note_missing_stubs(ctx: ClassDefContext) -> None:
    assert isinstance(ctx.api, SemanticAnalyzer)
    if not _is_silenced(ctx.api):
        message = (
            "nncheck.mypy does nothing for torch, because mypy does not see nncheck's stubs. "
            "Install nncheck in the environment that holds torch, and remove any other torch-stubs"
        )
        ctx.api.errors.report(ctx.cls.line, None, message, severity="note", only_once=True)


def declare_names(indexes: FileIndexes, errors: ErrorFilter, ctx: ClassDefContext) -> None:
    api, definition, info = ctx.api, ctx.cls, ctx.cls.info
    assert isinstance(api, SemanticAnalyzer)
    tree, framework = api.cur_mod_node, framework_of(info)
    is_silenced = _is_silenced(api)
    # Where nnref's own source is checked, it is held to its own strict declarations.
    if is_silenced and info.fullname in (NNREF.module, NNREF.module_list, NNREF.module_dict):
        _align_with_torch(ctx)
    errors.watch(api.errors)
    if not framework or tree.is_stub or info.fullname == framework.module:
        return
    if not is_worth_reading(tree):
        notes.declare_open(info)
        return
    if is_silenced and not api.options.preserve_asts and not indexes.has(tree):
        restore_bodies(tree)
    index = indexes.of(tree)
    if index.is_open((definition,)):
        notes.declare_open(info)
    if any(map(_only_raises, definition.defs.body)):
        notes.declare(info, notes.UNFINISHED, UNKNOWN)
    for name, sites in index.attributes((definition,)).items():
        if _needs_declaring(info, framework, name, sites):
            # mypy may never check a class inside a function, and would wait for its types.
            notes.declare(info, name, UNKNOWN if "@" in info.fullname else None)
    if not any(map(_is_fill_in_call, definition.defs.body[:1])):
        function = api.named_type("builtins.function")
        callee = TempNode(CallableType([], [], [], NoneType(), function, name=FILL_IN))
        call = CallExpr(callee, [], [], [])
        statement = ExpressionStmt(call)
        for node in (callee, call, statement):
            node.set_line(definition)
        definition.defs.body.insert(0, statement)
    if api.options.fine_grained_incremental:
        links = [("forward", ".__call__"), (notes.LAYERS, ".__call__"), (notes.OPEN, "")]
        links.append((notes.UNFINISHED, ""))
        for cause, effect in links:
            triggers = f"{info.fullname}.{cause}", info.fullname + effect
            api.add_plugin_dependency(*map(make_trigger, triggers))


def _only_raises(member: nodes.Statement) -> bool:
    """Whether this is a method that does nothing but raise NotImplementedError."""
    for method in functions_in(member):
        match method.body.body:
            case [nodes.RaiseStmt() as last] | [ExpressionStmt(), nodes.RaiseStmt() as last]:
                error = last.expr.callee if isinstance(last.expr, CallExpr) else last.expr
                return isinstance(error, nodes.NameExpr) and error.name == "NotImplementedError"
    return False


def _align_with_torch(ctx: ClassDefContext) -> None:
    """nnref is typed to be strict without a plugin. With one, it can be as lenient as the stubs."""
    if ctx.cls.type_vars:
        # A container that `append` has given an element type must still pass as a bare one.
        element = copy_type(ctx.cls.type_vars[0])
        assert isinstance(element, TypeVarType)
        element.variance = nodes.COVARIANT
        ctx.cls.type_vars = [element]
    else:
        text = ctx.api.named_type("builtins.str")
        name = nodes.Argument(Var("name", text), text, None, nodes.ARG_POS)
        add_method_to_class(ctx.api, ctx.cls, "__getattr__", [name], UNKNOWN)


def _is_fill_in_call(statement: nodes.Statement) -> bool:
    match statement:
        case ExpressionStmt(expr=CallExpr(callee=TempNode())):
            return True
    return False


def _needs_declaring(info: TypeInfo, framework: Framework, name: str, sites: list[Site]) -> bool:
    actions = {site.action for site in sites}
    known = info.get(name)
    if not actions & REGISTRATIONS and (not sites or known or any(map(_is_on_self, sites))):
        # mypy finds `self.name = ...` by itself, but not `module.name = ...` in a helper.
        return False
    members = (member for member, _ in flatten(info.defn.defs.body))
    if not name.isidentifier() or Action.DECLARE in actions or name in names_bound(members):
        return False
    # torch's own layers keep the types that it gives them: `norm.weight` is rarely None.
    if belongs_to(framework, info) and Action.ASSIGN in actions and actions & REGISTRATIONS:
        return False
    return not known or known.plugin_generated


def _is_on_self(site: Site) -> bool:
    match site.statement:
        case nodes.AssignmentStmt():
            return (site.scope.owner,) in site.scope.names.values()
    return False


def _tie_to_class(index: FileIndex, definition: ClassDef) -> None:
    """Have the daemon analyse the whole class again with any method that the plugin looks into."""
    attributes = index.attributes((definition,))
    places = [(definition,), *((definition, attribute) for attribute in attributes)]
    sites = index.changes(*places) + [site for each in attributes.values() for site in each]
    involved = {site.scope.function for site in sites}
    for member, _ in flatten(definition.defs.body):
        for method in functions_in(member):
            # The override filter is dropped between runs, and comes back with the class hook.
            if method in involved or method.name in CALL_METHODS:
                method.def_or_infer_vars = True


def fill_in_types(indexes: FileIndexes, ctx: FunctionContext) -> Type:
    checker = checker_of(ctx.api)
    info = checker.scope.active_class()
    if not info or not (framework := framework_of(info)):
        return ctx.default_return_type
    ahead = Lookahead(checker, indexes.of(checker.tree))
    if checker.options.fine_grained_incremental:
        _tie_to_class(ahead.index, info.defn)
    for name, sites in ahead.index.attributes((info.defn,)).items():
        symbol = info.names.get(name)
        inherited = _inherited(info, name)
        if symbol and symbol.plugin_generated and isinstance(symbol.node, Var):
            own = registered_type(ahead, framework, sites)
            was = [inherited.type] if inherited and inherited.type else []
            symbol.node.type, symbol.node.is_ready = make_simplified_union([own, *was]), True
        elif not symbol and inherited and inherited.is_inferred:
            _widen_inherited(ahead, info, inherited, sites)
        if inherited or len(sites) > 1:
            note_choices(ahead, info, name, sites)
    if info.has_base(framework.sequential):
        _note_layers(ahead, info, framework)
    return ctx.default_return_type


def _inherited(info: TypeInfo, name: str) -> Var | None:
    symbol = next((base.names[name] for base in info.mro[1:] if name in base.names), None)
    return symbol.node if symbol and isinstance(symbol.node, Var) else None


def _widen_inherited(ahead: Lookahead, info: TypeInfo, inherited: Var, sites: list[Site]) -> None:
    """A subclass that replaces or adds to a base's container gets its own, wider declaration."""
    was = instance_of(inherited.type)
    if was and is_refined(was):
        place = (info.defn, inherited.name)
        with ahead.index.settle(place):
            now = settle(ahead, was, [ahead.type_of(site.value) for site in sites], [place])
        if now != was:
            notes.declare(info, inherited.name, now)


def _note_layers(ahead: Lookahead, info: TypeInfo, framework: Framework) -> None:
    """Note the layers that a subclass of Sequential passes up and adds."""
    own = Instance(info, [UNKNOWN] * len(info.type_vars))
    info.names.pop(notes.LAYERS, None)
    changes = ahead.index.changes((info.defn,))
    calls = [site.value for site in changes if site.action == Action.INITIALIZE]
    versions: list[Instance] = [own]
    if info.mro[1].fullname == framework.sequential and "__init__" in info.names:
        noted = [constructor_notes(ahead, call) for call in calls if isinstance(call, CallExpr)]
        versions = [notes.with_notes(own, each) for each in noted] or versions
    with ahead.index.settle((info.defn,)):
        settled = settle(ahead, versions[0], [*versions[1:]], [(info.defn,)])
    notes.declare(info, notes.LAYERS, notes.notes_of(settled).get(notes.LAYERS, UNKNOWN))
