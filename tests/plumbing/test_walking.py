import pytest

from camvr.plumbing.walking import walk


@pytest.mark.parametrize("marker", ["camvr_index.json", "camvr_index.lock"])
def test_a_picture_in_an_index_is_no_part_of_the_folder_around_it(tmp_path, marker):
    for name in ("a.jpg", "more/b.jpg", "mine.index/sheet.jpg", f"mine.index/{marker}"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert walk(tmp_path).pictures == ["a.jpg", "more/b.jpg"]
