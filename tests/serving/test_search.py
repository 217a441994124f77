import io
from pathlib import Path

import pytest
from PIL import Image

from camvr import composed_search
from tests.helpers import OFF, make_model
from tests.retrieval.stand_in_server import error
from tests.serving.servers import data_url, serving


@pytest.fixture
def http(searcher):
    with serving(make_model(**OFF), searcher) as served:
        yield served.http


def assert_same(body, hits):
    assert [(one["path"], one["score"]) for one in body["results"]] == [
        (Path(path).name, score) for path, score in hits
    ]


def test_rounds_give_what_the_python_api_gives(http, searcher, index):
    state = None
    for count, text in enumerate(rounds := ["a kitchen", "with fruit", "at night"], 1):
        result = searcher.model.search(index, text, state, top=4)
        assert_same(body := http.post("/v1/search", json={"rounds": rounds[:count], "top": 4}).json(), result.hits)
        state = result.state
    assert [index.path(one["id"]) for one in body["results"]] == [hit.path for hit in result.hits]
    assert Image.open(io.BytesIO(http.get(body["results"][0]["url"]).content)).size == (9, 8)


@pytest.mark.parametrize("is_indexed", [True, False])
def test_a_composed_search_opens_a_conversation(http, searcher, index, pictures, is_indexed):
    sent, picture = (3, index.path(3)) if is_indexed else (data_url(pictures[0]), pictures[0].read_bytes())
    asked = {"reference": sent, "rounds": ["snowy", "at night"], "top": 20, "reference_weight": 0.3}
    body = http.post("/v1/search/composed", json=asked).json()
    first = composed_search(searcher.model, index, searcher.reasoner, picture, "snowy", reference_weight=0.3)
    assert_same(body, searcher.model.search(index, "at night", first.state, top=20).hits)
    assert body["reasoning"]["target_description"] == "Target: snowy" and len(body["results"]) == 15 - is_indexed


def test_only_indexed_pictures_are_served_or_searched_from(http, index):
    for name in (15, -1, "000.png", "..%2Findex%2Fcamvr_index.json"):
        assert http.get(f"/v1/pictures/{name}").status_code == 404
    for reference, status in ((index.path(0), 400), ("0", 400), (True, 400), (15, 404), (-1, 404)):
        assert http.post("/v1/search/composed", json={"reference": reference, "rounds": ["a"]}).status_code == status


@pytest.mark.parametrize(
    "body", [{"rounds": []}, {"rounds": [" "]}, {"rounds": ["a"] * 51}, {"rounds": ["a"], "top": 101}]
)
def test_a_bad_search_is_400(http, body):
    assert http.post("/v1/search", json=body).status_code == 400


def test_a_fault_of_the_reasoner_is_502_and_names_no_address(http, searcher, stand_in):
    stand_in.respond = lambda _: error(401)
    response = http.post("/v1/search/composed", json={"reference": 0, "rounds": ["a"]})
    assert response.status_code == 502 and stand_in.url not in response.text
