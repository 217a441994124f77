import pytest

from camvr import InputError
from camvr.plumbing.settings import coerce
from camvr.plumbing.yaml_file import read_yaml


def test_values_are_what_people_mean_by_them(tmp_path):
    (path := tmp_path / "a.yaml").write_text("rate: 1e-5\nsave: no\ntitle: 2024-05-01\na: yes\nb: Off\n")
    values = read_yaml(path)
    assert (values["rate"], values["save"], values["title"]) == (1e-5, "no", "2024-05-01")
    assert [coerce(key, values[key], bool) for key in "ab"] == [True, False]


def test_a_repeated_key_is_refused_with_its_line_at_any_depth(tmp_path):
    (path := tmp_path / "a.yaml").write_text("a: 1\nb:\n  c: 1\n  c: 1\n")
    with pytest.raises(InputError, match=r"a\.yaml:4: the key 'c' appears twice"):
        read_yaml(path)


@pytest.mark.parametrize("value", ["[1", "-_", "[" * 2000, "!!python/name:os.system"], ids=lambda value: value[:9])
def test_what_cannot_be_read_gets_one_message(tmp_path, value):
    (path := tmp_path / "a.yaml").write_text(f"a: {value}")
    with pytest.raises(InputError, match="is not valid YAML"):
        read_yaml(path)
