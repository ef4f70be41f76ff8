"""The page of each code. A code exists because `codes/` has a page for it."""

from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).with_name("codes")


@cache
def known_codes() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in _FOLDER.glob("*.md")))


def page(code: str) -> str:
    """The Markdown page of one of the known codes."""
    return (_FOLDER / f"{code}.md").read_text(encoding="utf-8")
