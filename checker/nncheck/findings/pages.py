"""The page of each code. A code exists because `codes/` has a page for it."""

from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).with_name("codes")


@cache
def known_codes() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in _FOLDER.glob("*.md")))


def family_of(code: str) -> str:
    return code.partition("-")[0]


def known_families() -> list[str]:
    return sorted(set(map(family_of, known_codes())))


def page_path(code: str) -> Path:
    return _FOLDER / f"{code}.md"


def page(code: str) -> str:
    """The Markdown page of one of the known codes."""
    return page_path(code).read_text(encoding="utf-8")


def summary(code: str) -> str:
    """The first paragraph of a code's page, on one line."""
    return " ".join(page(code).split("\n\n")[1].split())
