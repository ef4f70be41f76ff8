"""Which findings the user wants: `--select`, `--ignore` and suppression comments."""

import linecache
import re
import tokenize
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

from nncheck.findings.finding import Finding
from nncheck.findings.pages import family_of, known_families

_SUPPRESSION = re.compile(r"#\s*nncheck:\s*ignore(?:\s*\[(?P<names>[^\]]*)\]|(?![\w\[-]))")
_TYPE_IGNORE = re.compile(r"#\s*type:\s*ignore(?:\s*\[(?P<names>[^\]]*)\]|(?![\w\[-]))")


@dataclass(frozen=True, slots=True)
class Selection:
    """Codes or families to report and to leave out. A code outranks its family."""

    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    def wants(self, code: str) -> bool:
        for name in (code, family_of(code)):
            if name in self.ignore or name in self.select:
                return name not in self.ignore
        return not self.select

    def apply(self, findings: Iterable[Finding], *, by_classes_only: bool = False) -> list[Finding]:
        """The findings that are wanted and that no comment silences, sorted, each once."""
        silenced = cache(partial(_silenced, by_classes_only=by_classes_only))
        return sorted(
            finding
            for finding in set(findings)
            if self.wants(finding.code)
            and (
                finding.span.cell  # comments were heard before it was placed in its cell
                or {finding.code, family_of(finding.code)}.isdisjoint(
                    silenced(finding.span.path).get(finding.span.line, ())
                )
            )
        )


def _silenced(path: str, by_classes_only: bool) -> dict[int, set[str]]:
    linecache.checkcache(path)
    return silenced_in(linecache.getlines(path), by_classes_only=by_classes_only)


def silenced_in(lines: list[str], *, by_classes_only: bool = False) -> dict[int, set[str]]:
    """For each line, the codes and families that comments silence on it."""
    if not any("nncheck:" in line for line in lines):
        return {}
    silenced: dict[int, set[str]] = {}
    for covered, comment in _comments(lines):
        if (match := _SUPPRESSION.search(comment)) and (len(covered) > 1 or not by_classes_only):
            names = (match["names"] or "").replace(",", " ").split() or known_families()
            for line in covered:
                silenced.setdefault(line, set()).update(names)
    return silenced


def with_suppression(lines: list[str], number: int, code: str) -> str | None:
    """A line with a comment that silences a code. None if it ends where no comment can stand."""
    line = lines[number - 1].rstrip()
    comment = next((text for covered, text in _comments(lines) if covered[0] == number), "")
    if (match := _SUPPRESSION.search(line, len(line) - len(comment.rstrip()))) and match["names"]:
        line = f"{line[: match.end('names')].rstrip(', ')}, {code}{line[match.end('names') :]}"
    elif line.endswith("\\") and not comment:
        return None
    else:
        line += f"  # nncheck: ignore[{code}]"
    silenced = silenced_in([*lines[: number - 1], f"{line}\n", *lines[number:]])
    return line if code in silenced.get(number, ()) else None


def type_ignores(lines: list[str]) -> dict[int, set[str]]:
    """For each line with a `# type: ignore`, the codes in its brackets."""
    if not any(map(_TYPE_IGNORE.search, lines)):
        return {}
    found = ((covered[0], _TYPE_IGNORE.search(comment)) for covered, comment in _comments(lines))
    return {line: set((m["names"] or "").replace(",", " ").split()) for line, m in found if m}


def _comments(lines: list[str]) -> Iterator[tuple[range, str]]:
    """Each comment, with its own line; one on a line that starts a class, with all of that too."""
    depth, class_line = 0, 0
    classes: list[tuple[int, int, str]] = []  # the depth, line and comment of those still open
    starts_statement = True
    # libcst reads syntax that is newer than this Python's tokenizer.
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(partial(next, iter(lines), "")):
            line = token.start[0]
            if token.type == tokenize.COMMENT:
                yield range(line, line + 1), token.string
                classes += [(depth, line, token.string)] * (line == class_line)
            elif token.type in (tokenize.INDENT, tokenize.DEDENT):
                depth += 1 if token.type == tokenize.INDENT else -1
            elif token.type != tokenize.NL:
                while starts_statement and classes and depth <= classes[-1][0]:
                    _, first, comment = classes.pop()
                    yield range(first, line), comment
                class_line = line if token.string == "class" else class_line
                starts_statement = token.type == tokenize.NEWLINE
