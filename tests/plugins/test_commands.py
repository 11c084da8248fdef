"""The manual's plugin, installed as a distribution, and used from the command line."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import pipeline
from tgn_core import load_graph

MANUAL = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
CODE, PROJECT = re.search(r"phones\.py.*?```python\n(.*?)```.*?```toml\n(.*?)```", MANUAL, re.DOTALL).groups()
POINTS = {
    group.removeprefix("tgn_pipeline."): "\n".join(f"{name} = {value}" for name, value in points.items())
    for group, points in tomllib.loads(PROJECT)["project"]["entry-points"].items()
}


@pytest.fixture
def tgn(tmp_path, monkeypatch, install):
    """Each command is a new process, since a process looks for plugins once."""
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text("10,ann,bo\n20,bo,ann\n30,bo,cy\n")
    Path("posts.csv").write_text("src,dst,time,text\na,b,1,#1 @b @c\nb,a,2,what?\n")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}

    def run(line, status=0):
        words = [sys.executable, "-m", "pipeline", *line.split()]
        ended = subprocess.run(words, env=environment, capture_output=True, text=True)
        assert ended.returncode == status, ended.stderr
        return ended.stderr if status else ended.stdout

    return run


def test_a_source_from_another_package_until_its_upgrade(tgn, install):
    site = install("phones", CODE, **POINTS)
    assert "A phone log" in tgn("ingest --help")
    tgn("ingest calls log.csv -o data")
    graph = load_graph(pipeline.filter_events("data"), features=False)
    assert (graph.keys[graph.src].tolist(), graph.t.tolist()) == (["ann", "bo"], [10, 20])
    assert "up to date" in tgn("ingest calls log.csv -o data")
    metadata = site / "phones-1.0.dist-info/METADATA"
    metadata.write_text(metadata.read_text().replace("Version: 1.0", "Version: 1.1"))
    assert "up to date" not in tgn("ingest calls log.csv -o data")


def test_a_featurizer_from_another_package(tgn, install):
    install("phones", CODE, **POINTS)
    pipeline.filter_events(pipeline.ingest("table", "posts.csv", "data"))
    tgn("featurize data --features marks --marks #@")
    assert load_graph("data").features.tolist() == [[1, 2], [0, 0]]


def test_a_plugins_option_may_share_a_name(tgn, install):
    clashes = (
        '    pooling: str = setting("a", "", choices="ab")\n    text: str = setting("", "")\n    marks: str'
    )
    install("phones", CODE.replace("    marks: str", clashes), **POINTS)
    tgn("build table posts.csv --text text --features none -o data")
    tgn("featurize data --features marks --pooling b")
    assert "one of mean, first" in tgn("featurize data --features bert --pooling b", status=1)


def test_a_broken_plugin_stops_only_those_who_ask_for_it(tgn, install):
    install("phones", "import not_installed", **POINTS)
    assert "table" in tgn("build --help")
    for line in "build calls log.csv", "build table posts.csv --features marks":
        message = tgn(line, status=1).splitlines()[-1]
        assert re.fullmatch(r"Error: .*No module named .not_installed.* uninstall phones\.", message)
    pipeline.filter_events(pipeline.ingest("table", "posts.csv", "data"))
    tgn("featurize data --features none")
