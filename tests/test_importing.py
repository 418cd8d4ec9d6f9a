import gc
import sys

import pytest

from leaflab.importing import preload


def test_the_collector_rests_during_an_import_and_only_then(tmp_path, monkeypatch):
    (tmp_path / "watchful.py").write_text("import gc\ncollecting = gc.isenabled()\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ModuleNotFoundError):
        preload("watchful", "no_such_library")
    assert not sys.modules.pop("watchful").collecting
    assert gc.isenabled()
