import pytest

from camvr import InputError
from camvr.plumbing.run_folder import RunFolder


@pytest.fixture
def folder(tmp_path):
    return RunFolder(tmp_path, "run.json")


def test_other_pictures_are_named_as_the_cause(folder):
    folder.claim({"data_digest": "1", "pictures_digest": "a"})
    folder.check({"data_digest": "1", "pictures_digest": "a"})
    with pytest.raises(InputError, match="started with other pictures"):
        folder.check({"data_digest": "1", "pictures_digest": "b"})
    with pytest.raises(InputError, match=r"differs in data_digest and in its pictures"):
        folder.check({"data_digest": "2", "pictures_digest": "b"})


@pytest.mark.parametrize("pictures", ["abc", ""])
def test_a_record_without_pictures_passes_with_a_warning_if_there_are_some(folder, caplog, pictures):
    folder.claim({"data_digest": "1"})
    folder.check({"data_digest": "1", "pictures_digest": pictures})
    assert ("no record of its pictures" in caplog.text) == bool(pictures)
