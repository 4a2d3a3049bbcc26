import errno
import json
import os
import stat
from pathlib import Path

import pytest

from fewer.errors import InputError
from fewer.storage import load_document, locked, save_document, write_atomically

posix = pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
MIGRATIONS = [lambda old: {"metres": old["km"] * 1000}, lambda old: {"mm": old["metres"] * 1000}]


@pytest.mark.parametrize(
    ("earlier", "saved"), [(0, {"km": 2}), (1, {"metres": 2000}), (2, {"mm": 2_000_000})]
)
def test_every_version_is_migrated_to_the_current_one(tmp_path, earlier, saved):
    path = tmp_path / "length.json"
    save_document(path, "length", MIGRATIONS[:earlier], saved)
    assert json.loads(path.read_text())["version"] == earlier + 1
    assert load_document(path, "length", MIGRATIONS, dict) == {"mm": 2_000_000}


def test_a_newer_version_is_refused(tmp_path):
    save_document(tmp_path / "length.json", "length", MIGRATIONS, {"mm": 1})
    with pytest.raises(InputError, match="version 3; this one reads up to 2"):
        load_document(tmp_path / "length.json", "length", MIGRATIONS[:1], dict)


@posix
@pytest.mark.parametrize("mode", [0o600, 0o666, 0o400])
def test_a_link_and_a_mode_are_kept(tmp_path, mode):
    real, link = tmp_path / "real", tmp_path / "link"
    link.symlink_to(real)
    write_atomically(link, "old")
    real.chmod(mode)
    write_atomically(link, "new")
    assert link.is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", mode)


def test_scratch_files_of_killed_writers_are_removed(tmp_path):
    path = tmp_path / "a[1].json"
    old, fresh, other = (tmp_path / f".a[1].json.{s}.tmp" for s in ("0123abcd", "4567abcd", "mine"))
    for file in (old, other):
        file.touch()
        os.utime(file, (0, 0))
    fresh.touch()
    write_atomically(path, "text")
    assert [file.exists() for file in (old, fresh, other)] == [False, True, True]
    with locked(path):
        assert [file.exists() for file in (fresh, other)] == [False, True]


@posix
def test_a_state_has_one_user_at_a_time_under_any_name(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "state")
    second = locked(tmp_path / "link")
    with locked(tmp_path / "state"), pytest.raises(InputError, match="in use by another"), second:
        pass
    with locked(tmp_path / "link"):
        pass


def test_a_mount_point_and_anothers_lock_file_are_named(tmp_path, monkeypatch):
    def refusing(code):
        def refuse(*_):
            raise OSError(code, os.strerror(code))

        return refuse

    monkeypatch.setattr(Path, "replace", refusing(errno.EBUSY))
    with pytest.raises(OSError, match="mount point"):
        write_atomically(tmp_path / "state", "text")
    (tmp_path / ".state.lock").touch()
    monkeypatch.setattr("filelock.FileLock.acquire", refusing(errno.EACCES))
    with (
        pytest.raises(InputError, match=r"Another user .*\.state\.lock"),
        locked(tmp_path / "state"),
    ):
        pass
