"""Writing a file changes only its contents, and no failure loses those."""

import os
import sys

import pytest

from nncheck.source.editing import replace_file

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="uses Linux's limits and attributes"
)

SOURCE = "def f(n: int = None): ...\n"
OLD, NEW = b"old = 1\n" * 100, b"new = 22\n" * 1000


@pytest.fixture(params=["alone", "linked"])
def path(request, tmp_path):
    """A file with one name is replaced, and one with several is written in place."""
    path = tmp_path / "files" / "net.py"
    path.parent.mkdir()
    path.write_bytes(OLD)
    if request.param == "linked":
        os.link(path, tmp_path / "other.py")
    return path


@pytest.mark.parametrize("data", [NEW, b"short = 1\n"], ids=["longer", "shorter"])
def test_only_the_contents_change(path, data):
    if os.geteuid() == 0:
        os.chown(path, 1234, 4321)
    path.chmod(0o2750)
    os.setxattr(path, "user.origin", b"here")
    os.utime(path, (0, 0))
    before = path.stat()
    replace_file(path, data, OLD)
    after = path.stat()
    for field in ("st_uid", "st_gid", "st_mode", "st_nlink"):
        assert getattr(after, field) == getattr(before, field)
    assert os.getxattr(path, "user.origin") == b"here"
    assert after.st_mtime > 0
    assert [each.read_bytes() for each in path.parent.iterdir()] == [data]


def test_fixes_go_through_links(lint):
    path = lint.module(SOURCE)
    os.link(path, hard := path.with_name("hard.py"))
    (soft := path.with_name("soft.py")).symlink_to(path.name)
    assert lint.run("check", "--fix")[0] == 0
    assert "Optional[int]" in path.read_text()
    assert soft.is_symlink()
    assert hard.samefile(path)


def test_a_read_only_file_is_refused(lint):
    path = lint.module(SOURCE)
    path.chmod(0o444)
    report = lint.report("--fix")
    assert (report["exit"], report["errors"]) == (2, ["cannot fix net.py: it is read-only"])
    assert SOURCE in path.read_text()


def test_a_write_that_runs_out_of_room_loses_nothing(path):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(OLD) + 10, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            replace_file(path, NEW, OLD)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [OLD]


def _stopping_at(step, stop):
    """A tracer that calls `stop` before one line of the code that saves."""
    steps = iter(range(step, -1, -1))

    def trace(frame, event, _):
        if frame.f_code.co_filename != replace_file.__code__.co_filename:
            return None
        if event == "line" and next(steps, None) == 0:
            stop()
        return trace

    return trace


def _interrupt():
    raise KeyboardInterrupt


def _saves_before_ctrl_c(path, data, step):
    tracer = sys.gettrace()
    try:
        sys.settrace(_stopping_at(step, _interrupt))
        replace_file(path, data, OLD)
    except KeyboardInterrupt:
        return False
    finally:
        sys.settrace(tracer)
    return True


def _saves_before_a_crash(path, data, step):
    if (child := os.fork()) == 0:
        try:
            sys.settrace(_stopping_at(step, lambda: os._exit(1)))
            replace_file(path, data, OLD)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
@pytest.mark.parametrize("saves", [_saves_before_ctrl_c, _saves_before_a_crash])
@pytest.mark.parametrize("data", [NEW, b"short = 1\n"], ids=["longer", "shorter"])
def test_the_file_is_whole_wherever_the_write_stops(path, saves, data):
    for step in range(1000):
        path.write_bytes(OLD)
        is_done = saves(path, data, step)
        assert path.read_bytes().rstrip() in (OLD.rstrip(), data.rstrip())
        if is_done:
            break
    assert step > 10
    assert path.read_bytes() == data
