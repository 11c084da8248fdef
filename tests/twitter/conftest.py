import pytest

from tests.twitter.fake_x import TOKEN, FakeX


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
