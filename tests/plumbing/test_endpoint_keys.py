"""Which credentials go where. OpenAI's own address is only ever parsed."""

import pytest

from camvr.plumbing.endpoint import Address, Client
from camvr.plumbing.endpoint.connection import Connection
from camvr.plumbing.errors import InputError
from tests.retrieval.stand_in_server import Response, StandInServer, completion, error

ACCOUNT = {
    "OPENAI_API_KEY": "secret-key",
    "OPENAI_ADMIN_KEY": "secret-admin",
    "OPENAI_ORG_ID": "secret-organisation",
    "OPENAI_PROJECT_ID": "secret-project",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway: secret-gateway\nUser-Agent: secret-agent",
}


@pytest.fixture(autouse=True)
def account(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    for name, value in (ACCOUNT | {"CAMVR_ENDPOINT_KEY": "endpoints-own"}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def server():
    with StandInServer(lambda sent: completion("yes")) as server:
        yield server


def ask(server):
    client = Client(server.url, "m", model_flag="--model", max_tokens=4, timeout=20, retries=0)
    return client.complete([{"role": "user", "content": "Well?"}])


@pytest.mark.parametrize(
    ("url", "base_url", "is_openais"),
    [
        ("https://api.openai.com/v1", "", True),
        ("HTTPS://API.OpenAI.com:443/v1/chat/completions", "", True),
        ("http://api.openai.com/v1", "", False),
        ("http://api.openai.com:443/v1", "", False),
        ("https://api.openai.com:8443/v1", "", False),
        ("https://api.openai.com.example/v1", "", False),
        ("https://a.example/api.openai.com/v1", "not an address", False),
        ("https://a.example:443/v1", " https://a.example/v1/ ", True),
        ("http://a.example/v1", "https://a.example/v1", False),
        ("http://a.example:8001/v1", "http://a.example:8000/v1", False),
        ("https://b.a.example/v1", "https://a.example/v1", False),
    ],
)
def test_the_key_goes_by_scheme_host_and_port(monkeypatch, url, base_url, is_openais):
    monkeypatch.setenv("OPENAI_BASE_URL", base_url)
    assert Address(url).key == ("secret-key" if is_openais else "endpoints-own")


@pytest.mark.parametrize("key", ["endpoints-own", ""])
@pytest.mark.parametrize("custom", [ACCOUNT["OPENAI_CUSTOM_HEADERS"], "authorization: Bearer secret-custom"])
def test_another_server_gets_nothing_of_the_openai_account(server, monkeypatch, key, custom):
    monkeypatch.setenv("CAMVR_ENDPOINT_KEY", key)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", custom)
    assert ask(server).text == "yes" and "secret" not in repr(server.requests)
    assert server.requests[0].headers.get("authorization") == (f"Bearer {key}" if key else None)


def test_the_base_url_gets_the_account_and_a_redirect_passes_nothing_on(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    with StandInServer() as other, pytest.raises(InputError, match="HTTP 307"):
        server.respond = lambda sent: Response("", 307, {"Location": f"{other.url}/chat/completions"})
        ask(server)
    sent = [server.requests[0].headers[name] for name in ("authorization", "openai-project", "x-gateway")]
    assert sent == ["Bearer secret-key", "secret-project", "secret-gateway"] and not other.requests
    assert "endpoints-own" not in repr(server.requests) and "secret-admin" not in repr(server.requests)


@pytest.mark.parametrize("status", [401, 403])
def test_a_denial_names_the_variable_for_this_address(server, monkeypatch, status):
    server.respond = lambda sent: error(status)
    with pytest.raises(InputError, match=f"{status}.*Set CAMVR_ENDPOINT_KEY.*OPENAI_API_KEY goes only to"):
        ask(server)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    with pytest.raises(InputError, match=f"{status}.*Set OPENAI_API_KEY"):
        ask(server)


def test_the_base_url_gets_its_own_key_where_openais_is_not_set(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.delenv("OPENAI_API_KEY")
    assert ask(server).text == "yes" and server.requests[0].headers["authorization"] == "Bearer endpoints-own"


def test_a_host_that_cannot_be_is_named():
    with pytest.raises(InputError, match="cannot be used"):
        Connection(Address("http://127.0.0.999/v1"), 1)
