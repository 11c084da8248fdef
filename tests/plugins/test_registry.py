import sys
from fractions import Fraction

import pytest

from tgn_core.support.errors import TgnError
from tgn_core.support.registry import Registry

HALF = "from fractions import Fraction\nclass Half(Fraction): pass"


@pytest.fixture
def numbers():
    return Registry("tgn_pipeline.numbers", {"fraction": "fractions:Fraction"}, base="numbers:Number")


def test_only_a_lookup_imports(numbers, install):
    install("halves", HALF, numbers="half = halves:Half")
    assert (list(numbers), len(numbers), "half" in numbers) == (["fraction", "half"], 2, True)
    assert "halves" not in sys.modules
    assert numbers["half"] is sys.modules["halves"].Half


def test_a_built_in_name_searches_no_packages(numbers, monkeypatch):
    monkeypatch.delattr("importlib.metadata.entry_points")
    assert "fraction" in numbers and numbers["fraction"] is Fraction


def test_a_built_in_name_cannot_be_taken_over(numbers, install):
    install("halves", HALF, numbers="fraction = halves:Half")
    assert dict(numbers) == {"fraction": Fraction}


def test_an_unknown_name_lists_the_others(numbers, install):
    install("halves", HALF, numbers="half = halves:Half")
    assert numbers.get("third") is None
    with pytest.raises(TgnError, match=r"^Unknown number 'third'; choose from fraction, half\.$"):
        numbers["third"]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import not_installed", "ModuleNotFoundError: No module named 'not_installed'"),
        ("raise ValueError('two\\nlines')", "ValueError: two lines"),
        ("class Half(", "SyntaxError"),
        ("", "has no attribute 'Half'"),
        ("Half = 0.5", "halves:Half is not a subclass of numbers:Number"),
        ("class Half: pass", "halves:Half is not a subclass of numbers:Number"),
    ],
)
def test_a_broken_plugin_gives_one_line(numbers, install, code, cause):
    install("halves", code, numbers="half = halves:Half")
    with pytest.raises(TgnError, match=rf"^The number 'half' failed to load .*{cause}.* uninstall halves\.$"):
        numbers["half"]
    assert numbers["fraction"] is Fraction


def test_two_plugins_of_one_name_are_refused(numbers, install):
    for module in ("halves", "moieties"):
        install(module, HALF, numbers=f"half = {module}:Half")
    with pytest.raises(TgnError, match="halves and moieties each have a number named 'half'"):
        numbers["half"]
