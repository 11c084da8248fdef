"""How a stored record names a file outside its folder."""

import ntpath
import os

from tgn_core.support.storage import relative_path


def test_a_path_leads_from_the_folder_of_the_record(tmp_path):
    assert relative_path(tmp_path / "raw" / "a.csv", tmp_path / "out" / "data") == "../../raw/a.csv"


def test_a_path_on_another_windows_drive_is_absolute(tmp_path, monkeypatch):
    monkeypatch.setattr(os.path, "relpath", lambda *_: ntpath.relpath(r"D:\raw", r"C:\out"))
    assert relative_path(tmp_path / "raw", tmp_path / "out") == (tmp_path / "raw").resolve().as_posix()
