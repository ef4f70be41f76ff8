"""Write docs/rules.md from the pages of the codes. Run it after adding or changing a page."""

import re
from pathlib import Path

from nncheck.findings import known_codes, page, summary

TARGET = Path(__file__).parents[1] / "docs" / "rules.md"
HEAD = """\
# Rules

`nncheck explain CODE` prints the same pages. This file is generated from
`checker/nncheck/findings/codes/` by `scripts/generate_rule_docs.py`.

| Code | Found by | Finds |
| --- | --- | --- |
"""


def render():
    rows, sections = [], []
    for code in known_codes():
        text = page(code)
        finds = summary(code).replace("|", r"\|")
        finders = re.search(r"^Found by: (.*)", text, re.MULTILINE)[1]
        rows.append(f"| [{code}](#{code}) | {finders} | {finds} |\n")
        parts = text.split("```")
        parts[::2] = [re.sub(r"^#", "##", prose, flags=re.MULTILINE) for prose in parts[::2]]
        sections.append("\n" + "```".join(parts))
    return HEAD + "".join(rows + sections)


if __name__ == "__main__":
    TARGET.write_text(render(), encoding="utf-8")
