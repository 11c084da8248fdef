import sys

import pytest


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a distribution of one module where Python finds it, laid out as pip would."""
    (site := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(site)
    modules = []

    def install(module, code, **groups):
        (site / f"{module}.py").write_text(code)
        (info := site / f"{module}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
        sections = [f"[tgn_pipeline.{group}]\n{points}\n" for group, points in groups.items()]
        (info / "entry_points.txt").write_text("".join(sections))
        modules.append(module)
        return site

    yield install
    for module in modules:
        sys.modules.pop(module, None)
