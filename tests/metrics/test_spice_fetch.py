"""Finding and fetching SPICE's files, with packages that the tests make. Nothing here reaches the network."""

import hashlib
import io
import json
import shutil
import tarfile
import zipfile
from dataclasses import replace

import pytest
import zstandard

from camvr.metrics import ccs, spice
from camvr.metrics.spice import sources
from camvr.metrics.spice.wordnet import PARTS_OF_SPEECH, WordNet
from camvr.plumbing.errors import InputError
from tests.helpers import assert_refused, write_lines

NOUNS = "axe n 1 0 1 0 01\ncouch n 2 1 @ 2 0 02 03\nhot_dog n 1 0 1 0 04\nhotdog n 1 0 1 0 04\nmouse n 1 0 1 0 05\n"


def wordnet_files(version="3.0"):
    files = {name: "" for part in PARTS_OF_SPEECH for name in (f"index.{part}", f"{part}.exc")}
    return files | {
        "index.noun": f"  14 WordNet {version} Copyright\n{NOUNS}sofa n 1 0 1 0 02\n",
        "index.verb": "run v 1 0 1 0 01\n",
        "noun.exc": "mice mouse\n",
    }


def write_wordnet(folder, version="3.0"):
    folder.mkdir(parents=True)
    for name, text in wordnet_files(version).items():
        (folder / name).write_text(text)
    return folder


def tar(files, mode="w", link=None):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode=mode) as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
        if link:
            member = tarfile.TarInfo(link)
            member.type, member.linkname = tarfile.SYMTYPE, ".."
            archive.addfile(member)
    return content.getvalue()


def deb(files, link=None):
    members = {"debian-binary": b"2.0\n", "control.tar.xz": b"odd", "data.tar.xz": tar(files, "w:xz", link)}
    return b"!<arch>\n" + b"".join(
        f"{name:<48}{len(body):<10}`\n".encode() + body + b"\n" * (len(body) % 2) for name, body in members.items()
    )


def conda(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("info-model.tar.zst", b"")
        archive.writestr("pkg-model.tar.zst", zstandard.compress(tar(files)))
    return content.getvalue()


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    find_spec = sources.find_spec
    monkeypatch.setattr(sources, "find_spec", lambda name: None if name == "en_core_web_sm" else find_spec(name))
    monkeypatch.setattr(sources, "SYSTEM_WORDNET", tmp_path / "system")
    for name in ("MODEL", "WORDNET"):
        monkeypatch.setattr(sources, name, replace(getattr(sources, name), urls=[(tmp_path / name).as_uri()]))
    for name in ("HOME", "CAMVR_CACHE", "NLTK_DATA", "WNSEARCHDIR"):
        monkeypatch.setenv(name, str(tmp_path / name))


@pytest.fixture
def publish(tmp_path, monkeypatch):
    def write(name, package):
        (tmp_path / name).write_bytes(package)
        monkeypatch.setattr(sources, name, replace(getattr(sources, name), sha256=hashlib.sha256(package).hexdigest()))
        return getattr(sources, name)

    return write


def test_wordnet_matches_synonyms_inflections_and_phrases(tmp_path):
    concept = WordNet(write_wordnet(tmp_path / "dict")).concept
    for one, other in [("couches", "sofa"), ("mice", "mouse"), ("hot dogs", "hotdog"), ("zork", "zork")]:
        assert concept(one) & concept(other)
    for one, other in [("couch", "mouse"), ("axe", "run"), ("zork", "zorks")]:
        assert not concept(one) & concept(other)


@pytest.mark.parametrize(
    "place", ["WNSEARCHDIR", "system", "NLTK_DATA/corpora/wordnet", "HOME/nltk_data/corpora/wordnet"]
)
def test_an_installed_wordnet_is_found_if_it_is_the_right_version(tmp_path, place):
    folder = write_wordnet(tmp_path / place, "3.1")
    assert sources.find_wordnet() is None
    shutil.rmtree(folder)
    assert write_wordnet(folder) == sources.find_wordnet()


def test_nltks_zip_is_read_in_place(tmp_path):
    (corpora := tmp_path / "NLTK_DATA" / "corpora").mkdir(parents=True)
    with zipfile.ZipFile(corpora / "wordnet.zip", "w") as archive:
        for name, text in wordnet_files().items():
            archive.writestr(f"wordnet/{name}", text)
    assert WordNet(sources.find_wordnet()).has("sofa", "noun")


def test_an_installed_model_is_found(tmp_path, monkeypatch):
    (folder := tmp_path / "site" / "en_core_web_sm" / "en_core_web_sm-3.8.0").mkdir(parents=True)
    (folder / "config.cfg").touch()
    monkeypatch.undo()
    monkeypatch.syspath_prepend(tmp_path / "site")
    (folder.parent / "__init__.py").touch()
    assert sources.find_model() == folder


def test_fetch_unpacks_both_packages_once(camvr, tmp_path, publish, monkeypatch):
    monkeypatch.setattr(sources, "Parser", lambda model, wordnet: None)
    model = publish("MODEL", conda({f"{sources.MODEL.inside}/{name}": name for name in ("config.cfg", "parser/cfg")}))
    wordnet = publish("WORDNET", deb({f"./usr/share/wordnet/{name}": text for name, text in wordnet_files().items()}))
    assert camvr("fetch", "spice").out == f"spice is ready: {model.folder} and {wordnet.folder}\n"
    assert (model.folder / "parser" / "cfg").read_text() == "parser/cfg"
    for name in ("MODEL", "WORDNET"):
        (tmp_path / name).unlink()
    assert json.loads(camvr("fetch", "spice", "--json").out) == {"spice": f"{model.folder} and {wordnet.folder}"}


def test_only_plain_files_of_the_wanted_folder_are_written(tmp_path, publish):
    names = ["usr/share/wordnet/kept", "usr/share/wordnet/../stray", "usr/share/doc/stray"]
    publish("WORDNET", deb(dict.fromkeys(names, "text"), link="usr/share/wordnet/link")).fetch()
    assert {path.name for path in (tmp_path / "CAMVR_CACHE").rglob("*")} == {"resources", "wordnet-3.0", "kept"}


def test_a_changed_package_is_refused_and_the_next_address_is_tried(tmp_path, publish):
    good = publish("WORDNET", deb({"usr/share/wordnet/kept": "text"}))
    (changed := tmp_path / "changed").write_bytes(deb({"usr/share/wordnet/kept": "other"}))
    with pytest.raises(InputError, match=r"SHA-256.*WNSEARCHDIR"):
        replace(good, urls=[changed.as_uri()]).fetch()
    assert not (tmp_path / "CAMVR_CACHE").exists()
    replace(good, urls=[changed.as_uri(), (tmp_path / "absent").as_uri(), *good.urls]).fetch()
    assert (good.folder / "kept").read_text() == "text"


def test_one_failure_does_not_stop_the_other_fetch(camvr, tmp_path, monkeypatch):
    monkeypatch.setattr(ccs, "fetch", lambda: tmp_path)
    assert_refused(result := camvr("fetch"), "en_core_web_sm-3.8.0 cannot be fetched", "spacy download")
    assert result.out == f"ccs is ready: {tmp_path}\n"
    assert json.loads(camvr("fetch", "ccs", "--json").out) == {"ccs": str(tmp_path)}
    assert_refused(camvr("fetch", "spcie"), "Did you mean 'spice'")


def test_scoring_names_what_is_missing_and_the_command(camvr, tmp_path, monkeypatch):
    row = {"dialogue_id": "d", "turn": 1, "prediction": "a dog", "references": ["a dog"]}
    command = ("score", write_lines(tmp_path / "predictions.jsonl", row), "--metrics", "spice")
    assert_refused(camvr(*command), "en_core_web_sm-3.8.0 and wordnet-3.0", "`camvr fetch spice`")
    monkeypatch.setattr(sources, "find_spec", lambda name: None)
    assert_refused(camvr(*command), "needs spacy", 'pip install "spacy>=3.8,<3.9" zstandard')


@pytest.mark.slow
def test_a_damaged_model_is_refused(tmp_path):
    write_wordnet(tmp_path / "system")
    sources.MODEL.folder.mkdir(parents=True)
    (sources.MODEL.folder / "config.cfg").touch()
    with pytest.raises(InputError, match=r"Delete the damaged folder.*camvr fetch spice"):
        spice.fetch()
