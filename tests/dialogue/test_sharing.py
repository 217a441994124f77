"""Model cards, and uploads to a stand-in for the Hub on 127.0.0.1."""

import base64
import hashlib
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from huggingface_hub import ModelCard, constants

from camvr import CamvrModel, MaqiuModel
from tests.helpers import TINY, make_model
from tests.retrieval.made import make_head


class Hub(BaseHTTPRequestHandler):
    def answer(self, status, content=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    def do_GET(self):
        if "/tree/" in self.path:
            files = [{"type": "file", "path": name, "size": 1, "oid": "1"} for name in self.server.files]
            return self.answer(200, json.dumps(files).encode())
        if (card := self.server.files.get("README.md")) is None:
            return self.answer(404, X_Error_Code="EntryNotFound")
        digest = hashlib.sha1(card).hexdigest()
        self.answer(200, card, ETag=digest, X_Repo_Commit=digest)

    do_HEAD = do_GET

    def do_POST(self):
        lines = list(map(json.loads, self.rfile.read(int(self.headers["Content-Length"])).splitlines()))
        self.server.posts[self.path] = lines[0] | {"token": self.headers["Authorization"]}
        for line in lines[1:]:
            self.server.files.pop(line["value"]["path"], None)
            if line["key"] == "file":
                self.server.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
        url = f"{self.server.url}/me/mine"
        files = [one | {"uploadMode": "regular", "shouldIgnore": False} for one in lines[0].get("files", ())]
        self.answer(
            200, json.dumps({"url": url, "files": files, "commitUrl": f"{url}/commit/1", "commitOid": "1"}).encode()
        )


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.url, server.files, server.posts = f"http://127.0.0.1:{server.server_port}", {}, {}
        usual = constants.ENDPOINT
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        files = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(usual, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("make", "kind"), [(lambda: make_model(lora=True), CamvrModel), (make_head, MaqiuModel)])
def test_what_is_pushed_loads_as_the_same_model(hub, make, kind, tmp_path):
    model = make()
    commit = model.push_to_hub(
        "mine", private=True, token="hf_test", revision="new", commit_message="First", tags=["a"]
    )
    assert commit.oid == "1" and "/api/models/me/mine/branch/new" in hub.posts
    assert hub.posts["/api/repos/create"].items() >= {"visibility": "private", "token": "Bearer hf_test"}.items()
    assert hub.posts["/api/models/me/mine/commit/new"]["value"]["summary"] == "First"
    for name, content in hub.files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert kind.from_pretrained(tmp_path, dtype="float32").fingerprint() == model.fingerprint()
    assert ModelCard.load(tmp_path / "README.md").data.tags == ["camvr", "a"]


def test_a_card_of_the_users_own_stays_here_and_on_the_hub(hub, tmp_path):
    (card := tmp_path / "README.md").write_bytes(own := b"# My model\n")
    hub.files["README.md"] = own
    make_model().save_pretrained(tmp_path)
    make_model().push_to_hub("me/mine", token="hf_test")
    assert card.read_bytes() == hub.files["README.md"] == own


def test_a_second_push_leaves_none_of_the_firsts_weights(hub, caplog):
    hub.files["notes.txt"], first = b"Mine", make_model(lora=True)
    first.unfreeze("projector")
    for model in (first, make_model()):
        model.push_to_hub("me/mine", token="hf_test")
    assert set(hub.files) == {"notes.txt", "README.md", "camvr_config.json", "camvr_model.safetensors"}
    assert "does not hold it" in caplog.text


def test_camvrs_card_follows_the_model_and_names_no_local_path(tmp_path):
    for slots in (32, 64):
        make_model(memory_slots=slots).save_pretrained(tmp_path)
    card = ModelCard.load(tmp_path / "README.md")
    assert "| `memory_slots` | `64` |" in card.text and str(TINY) not in card.content and card.data.base_model is None
    with CamvrModel.checkpoint_format.saving(tmp_path, {}, {}, "someone/model", True):
        pass
    assert ModelCard.load(tmp_path / "README.md").data.base_model == "someone/model"
