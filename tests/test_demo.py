import shutil

from PIL import Image

from camvr.data import read_dialogues
from tests.helpers import assert_refused


def test_a_demo_does_not_go_on_with_other_pictures(camvr, tmp_path):
    command = ("demo", "--quick", "--backbone", "tiny:llava", "--out", tmp_path)
    assert (first := camvr(*command)).code == 0 and "no record" not in first.err
    shutil.rmtree(tmp_path / "eval" / "swapped")
    Image.new("RGB", (8, 8)).save(read_dialogues(tmp_path / "data" / "test.jsonl")[0].image_paths()[0])
    assert_refused(camvr(*command), "other pictures")
