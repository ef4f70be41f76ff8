"""Find the module classes that the project's source scripts, whether or not the run does."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from nncheck.analysis.project import Project
from nncheck.analysis.scopes import Class
from nncheck.rules.base import Analysis, Unit
from nncheck.runtime.drafts import Key, key_of
from nncheck.runtime.journal import Place
from nncheck.source.file import SourceError

# Only spares the parsing of files that cannot script anything.
_MAY_SCRIPT = re.compile(rb"jit\W+_?(?:script|export|import|as\b)|import[^\n]*\bjit\b|torchscript")


def scripted_classes(project: Project, files: Iterable[Path]) -> dict[Key, set[Key]]:
    """Each class, with itself and its ancestors."""
    analysis = Analysis(project, script_all=False)
    found: set[Class] = set()
    for path in files:
        with suppress(SourceError):  # Python could not run it either
            if _MAY_SCRIPT.search(project.sources.file(path).data):
                found.update(_compiled(Unit(analysis, project.module(path))))
    return {_key(cls): {_key(b) for b in cls.mro if isinstance(b, Class)} for cls in found}


def _compiled(unit: Unit) -> Iterator[Class]:
    for record in (record for root in unit.scripted for record in root.reached):
        if record.function:
            cls = record.owner.cls if record.owner else record.function.owner
            yield from [cls] if isinstance(cls, Class) else []


def _key(cls: Class) -> Key:
    return key_of(Place(str(cls.module.path), cls.module.file.position(cls.node.start)[0]))
