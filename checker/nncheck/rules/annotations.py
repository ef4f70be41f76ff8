"""annotation-argument, -return and -attribute: a value contradicts an annotation."""

from collections.abc import Iterator
from dataclasses import replace

from nncheck.rules.annotation_clash import report
from nncheck.rules.annotation_excuses import is_excused
from nncheck.rules.annotation_watcher import watch
from nncheck.rules.base import Detection, Unit
from nncheck.types import union


def check(unit: Unit) -> Iterator[Detection]:
    watcher = watch(unit)
    for annotation, clash in watcher.clashes.items():
        if unit.analysis.project.is_installed(annotation.scope.module):
            continue
        results = union(watcher.results.get(annotation.scope, ()))
        seen = {
            site: sighting
            for site, sighting in clash.seen.items()
            if not is_excused(clash, site, results, watcher.clashes)
        }
        if seen:
            detection = report(unit.analysis.compiler, replace(clash, seen=seen), results)
            if detection.fix and len(seen) < len(clash.seen):
                detection.fix = detection.fix.as_unsafe()
            yield detection
