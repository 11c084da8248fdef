import signal
from pathlib import Path

import pytest
from click.testing import CliRunner

from pipeline.cli import main

REAL_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    """Other people's data, which lies beside the checkout or not at all."""
    if not REAL_DATA.is_dir():
        pytest.skip("the real data is not here")
    return REAL_DATA


@pytest.fixture
def tgn(tmp_path, monkeypatch):
    """Run a command in a scratch folder. With `fails=True`, return its one-line error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        if not fails:
            return result.stdout
        message = result.stderr.splitlines()[-1]
        assert message.startswith("Error: "), result.stderr
        return message

    return run


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A folder with a two-layer BERT of random weights, which knows `WORDS` and can spell the rest."""
    from tests.twitter.encoders import write_random_bert
    from tests.twitter.fake_x import WORDS

    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    folder = tmp_path_factory.mktemp("encoder")
    return write_random_bert(folder, WORDS, max_position_embeddings=64, initializer_range=0.3, **sizes)


@pytest.fixture(scope="session")
def pyg():
    """PyTorch Geometric can be imported."""
    import benchmarks.pyg_import  # noqa: F401


def pytest_configure():
    # A background job ignores Ctrl-C, and so would the commands that the tests start and interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")
