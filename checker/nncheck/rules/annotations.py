"""annotation-argument, -return and -attribute: a value contradicts an annotation."""

from collections.abc import Iterator

from nncheck.rules.annotation_clash import report
from nncheck.rules.annotation_watcher import watch
from nncheck.rules.base import Detection, Unit
from nncheck.types import union


def check(unit: Unit) -> Iterator[Detection]:
    watcher = watch(unit)
    for annotation, clash in watcher.clashes.items():
        if not unit.analysis.project.is_installed(annotation.scope.module):
            results = union(watcher.results.get(annotation.scope, ()))
            yield report(unit.analysis.compiler, clash, results)
