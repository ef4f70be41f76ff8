"""Tell the project's own files in an environment, where `pip install .` has copied them."""

import filecmp
import json
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from pathlib import Path

INSTALL_FOLDERS = ("site-packages", "dist-packages")
_SOURCE_FOLDERS = ("*", "*/src", "*/*/src")


class Installations:
    def __init__(self, project: Path) -> None:
        self._project = project
        self._address = f"{project.as_uri().rstrip('/')}/"
        self._homes: dict[str, list[Path]] = {}
        self._built_here: dict[Path, set[Path]] = {}

    def original(self, path: Path) -> Path | None:
        """The file of the project that this is a true copy of."""
        for namesake in self._namesakes(_import_path(path)):
            with suppress(OSError):
                if filecmp.cmp(path, namesake, shallow=False):
                    return namesake
        return None

    def is_stale_copy(self, path: Path) -> bool:
        """Whether it came from the project, although the project has no such file now."""
        relative = _import_path(path)
        homes = (self._project, self._project / "src")
        return relative in self._built_beside(path, relative) or any(
            (home / relative.parts[0] / "__init__.py").is_file() and (home / relative).is_file()
            for home in homes
        )

    def is_unrelated(self, path: Path) -> bool:
        """Whether it is in a package of which no file can have come from the project."""
        relative = _import_path(path)
        if len(relative.parts) == 1 or self._namesakes(relative):
            return False
        top = relative.parts[0]
        return all(file.parts[0] != top for file in self._built_beside(path, relative))

    def _built_beside(self, path: Path, relative: Path) -> set[Path]:
        site = path.parents[len(relative.parts) - 1]
        if site not in self._built_here:
            self._built_here[site] = self._files_built_here(site)
        return self._built_here[site]

    def _namesakes(self, relative: Path) -> list[Path]:
        top = relative.parts[0]
        if top not in self._homes:
            self._homes[top] = [home for home in self._folders if _exists(home / top)]
        return [home / relative for home in self._homes[top]]

    @cached_property
    def _folders(self) -> list[Path]:
        """Where the project may keep its packages."""
        found = {self._project: None}
        for pattern in _SOURCE_FOLDERS:
            with suppress(OSError):
                found |= dict.fromkeys(sorted(self._project.glob(f"{pattern}/")))
        return [folder for folder in found if folder.name not in INSTALL_FOLDERS]

    def _files_built_here(self, site: Path) -> set[Path]:
        """An installer records the folder that it was given."""
        files: set[Path] = set()
        for record in site.glob("*.dist-info/direct_url.json"):
            with suppress(OSError, ValueError, KeyError):
                origin = json.loads(record.read_bytes())
                if "dir_info" in origin and f"{origin['url']}/".startswith(self._address):
                    from importlib.metadata import PathDistribution  # slow to import

                    files.update(map(Path, PathDistribution(record.parent).files or ()))
        return files


def _import_path(path: Path) -> Path:
    """A file's path from the folder that it is imported from."""
    site = next((folder for folder in path.parents if folder.name in INSTALL_FOLDERS), None)
    packages = takewhile(lambda folder: _exists(folder / "__init__.py"), path.parents)
    return path.relative_to(site or [path, *packages][-1].parent)


def _exists(path: Path) -> bool:
    with suppress(OSError):
        return path.exists()
    return False
