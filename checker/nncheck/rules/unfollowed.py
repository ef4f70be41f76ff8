"""Name the code that the rules cannot see into, so that it is not taken as clean."""

from collections.abc import Iterator

from nncheck.analysis.names.scopes import Class, Site
from nncheck.analysis.script.module_types import UNKNOWN_MODULE
from nncheck.facts.script_limits import UNCOMPILED
from nncheck.findings import Unchecked
from nncheck.rules.base import Unit


def classes(unit: Unit) -> Iterator[Unchecked]:
    """Those that look like modules, but inherit from something unknown, or are added to."""
    for cls in unit.definitions:
        if isinstance(cls, Class) and cls.may_be_module and not cls.is_module:
            reason = (
                "a base class cannot be found, so only its methods' signatures are checked; "
                "install its package in the active environment or in `.venv`"
            )
            yield unchecked(Site(cls.parent, cls.node), f"`{cls.qualname}`", reason)
        elif isinstance(cls, Class) and cls.is_module and unit.module.adds_methods_to(cls):
            reason = "other statements add to this class, and what they add is not followed"
            yield unchecked(Site(cls.parent, cls.node), f"`{cls.qualname}`", reason)


def scripted(unit: Unit) -> Iterator[Unchecked]:
    found = set()
    for root in unit.scripted:
        if root.compiled is UNKNOWN_MODULE.whole:
            subject = f"scripting `{root.cls.qualname}`" if root.cls else "this scripting"
            reason = "`__prepare_scriptable__` decides what is compiled"
            found.add(unchecked(root.site, subject, reason))
        for function in filter(None, (record.hidden for record in root.reached)):
            if function.module is unit.module and function.decorators.keys().isdisjoint(UNCOMPILED):
                site, subject = Site(function, function.node), f"scripting `{function.qualname}`"
                found.add(unchecked(site, subject, "a decorator hides what is compiled"))
    return iter(sorted(found))


def unchecked(site: Site, subject: str, reason: str) -> Unchecked:
    return Unchecked(str(site.scope.module.path), site.line, subject, reason)
