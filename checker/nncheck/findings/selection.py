"""Which findings the user wants: `--select`, `--ignore` and suppression comments."""

import linecache
import re
import tokenize
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial

from nncheck.findings.finding import Finding

_SUPPRESSION = re.compile(r"#\s*nncheck:\s*ignore(?:\s*\[(?P<names>[^\]]*)\]|(?![\w\[-]))")


def names_code(name: str, code: str) -> bool:
    """Whether `name` is this code or its family."""
    return name in (code, code.partition("-")[0])


@dataclass(frozen=True, slots=True)
class Selection:
    """Codes or families to report and to leave out. A code outranks its family."""

    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    def wants(self, code: str) -> bool:
        for name in (code, code.partition("-")[0]):
            if name in self.ignore or name in self.select:
                return name not in self.ignore
        return not self.select

    def apply(self, findings: Iterable[Finding]) -> list[Finding]:
        """The findings that are wanted and that no comment silences, sorted, each once."""
        suppressions = cache(_suppressions)
        return sorted(
            finding
            for finding in set(findings)
            if self.wants(finding.code)
            and not _is_silenced(finding, suppressions(finding.span.path))
        )


def _is_silenced(finding: Finding, suppressions: dict[int, list[str]]) -> bool:
    names = suppressions.get(finding.span.line)
    return names is not None and (not names or any(names_code(n, finding.code) for n in names))


def _suppressions(path: str) -> dict[int, list[str]]:
    """The names in the suppression comment of each line that has one; none stands for all."""
    linecache.checkcache(path)
    lines = linecache.getlines(path)
    if not any("nncheck:" in line for line in lines):
        return {}
    return {
        token.start[0]: (match["names"] or "").replace(",", " ").split()
        for token in tokenize.generate_tokens(partial(next, iter(lines), ""))
        if token.type == tokenize.COMMENT and (match := _SUPPRESSION.search(token.string))
    }
