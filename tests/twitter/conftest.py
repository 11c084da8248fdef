import pytest

from tests.twitter.fake_x import TOKEN, WORDS, FakeX


@pytest.fixture(autouse=True)
def no_real_token(monkeypatch):
    """Without a token the collector sends nothing, and only `x_server` sets one."""
    monkeypatch.delenv("X_BEARER_TOKEN", raising=False)


@pytest.fixture
def x_server(no_real_token, monkeypatch):
    server = FakeX()
    monkeypatch.setenv("X_API_URL", server.url)
    monkeypatch.setenv("X_BEARER_TOKEN", TOKEN)
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A folder with a two-layer BERT of random weights, which knows `WORDS` and can spell the rest."""
    from tests.twitter.encoders import write_random_bert

    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    folder = tmp_path_factory.mktemp("encoder")
    return write_random_bert(folder, WORDS, max_position_embeddings=64, initializer_range=0.3, **sizes)
