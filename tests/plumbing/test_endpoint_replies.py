import time
from email.utils import formatdate

import pytest

from camvr.plumbing.endpoint import Client
from camvr.plumbing.endpoint.connection import retry_after
from tests.retrieval.stand_in_server import StandInServer, completion, error


def ask(*responses):
    """The last response is repeated."""
    with StandInServer(lambda sent: responses[min(sent.number, len(responses) - 1)]) as server:
        client = Client(server.url, "m", model_flag="--model", max_tokens=4, timeout=20, retries=0)
        return client.complete([{"role": "user", "content": "Well?"}]), client


@pytest.mark.parametrize(
    ("response", "text", "failure"),
    [
        (completion([{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]), "ab", None),
        (completion("a", None), "a", None),
        (completion(None), "", "null"),
        (completion(" "), " ", "null"),
        (completion(None, "length"), "", "cut_off"),
        (completion("a", "model_length"), "a", "cut_off"),
        (completion("a", "content_filter"), "a", "filtered"),
        (completion([{"type": "refusal", "refusal": "No."}]), "No.", "refused"),
        (completion("a", "abort"), "a", "server_error"),
    ],
)
def test_what_a_reply_means(response, text, failure):
    reply, _ = ask(response)
    assert (reply.text, reply.failure) == (text, failure)


def test_an_option_is_given_up_only_if_that_helps():
    reply, client = ask(error(422, "Bad role in {'temperature': 0, 'max_tokens': 4}"))
    assert reply.failure == "rejected" and not client.step_downs


def test_a_limit_that_is_too_high_is_not_dropped():
    reply, _ = ask(error(400, "'max_tokens' or 'max_completion_tokens' is too large: 4."), completion("a"))
    assert reply.failure == "rejected"


def test_the_forms_of_retry_after():
    assert retry_after({"retry-after-ms": "1500", "retry-after": "2"}) == 1.5
    assert retry_after({"retry-after": formatdate(time.time() + 3000, usegmt=True)}) > 2000
    assert retry_after({"retry-after": "soon"}) == retry_after({"retry-after": "-1"}) == retry_after({}) == 0
