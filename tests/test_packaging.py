"""What pyproject.toml declares is what the code imports. `make check-install` tries real installs."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
NODES = [
    node
    for package in ("pipeline", "tgn_core")
    for path in (ROOT / package).rglob("*.py")
    for node in ast.walk(ast.parse(path.read_bytes()))
]


def names(requirements):
    return {re.match(r"[\w.-]+", line)[0].lower().replace("_", "-") for line in requirements}


def test_the_dependencies_are_those_that_are_imported():
    modules = {alias.name for node in NODES if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module for node in NODES if isinstance(node, ast.ImportFrom)}
    outside = {module.split(".")[0] for module in modules} - sys.stdlib_module_names
    outside -= {"pipeline", "tgn_core", "compression"}  # the last is standard from Python 3.14
    outside.add("empath")  # only its word lists are read
    providers = packages_distributions() | {"backports": ["backports.zstd"]}
    assert names(providers[module][0] for module in outside) == names(PROJECT["dependencies"])


def test_the_extras_are_those_that_are_required():
    required = {extra: set() for extra in EXTRAS.keys() - {"bench", "dev"}}
    for node in NODES:
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "require":
            module, extra = (part.value for part in [*node.args, *(word.value for word in node.keywords)])
            required[extra].add(module)
    assert {extra: names(modules) for extra, modules in required.items()} == {
        extra: names(EXTRAS[extra]) for extra in required
    }


WITHOUT_EXTRAS = f"""
import sys
for name in {sorted(names(line for extra in ("bert", "dask", "spacy", "twitter") for line in EXTRAS[extra]))}:
    sys.modules[name.replace("-", "_")] = None
from pipeline.cli import main
main()
"""


@pytest.mark.parametrize(
    ("extra", "command"),
    [
        ("bert", "build table posts.csv --features bert"),
        ("dask", "build table posts.csv --scheduler tcp://127.0.0.1:1"),
        ("twitter", "collect twitter --account someone"),
    ],
)
def test_a_missing_extra_gives_the_install_command(extra, command, tmp_path, monkeypatch):
    monkeypatch.setenv("X_API_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("X_BEARER_TOKEN", "none")
    (tmp_path / "posts.csv").write_text("src,dst,time,text\na,b,1,hello\n")
    arguments = [sys.executable, "-c", WITHOUT_EXTRAS, *command.split()]
    result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].endswith(f'pip install ".[{extra}]"')
