from pathlib import Path

import pytest
import tomllib
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._toolkit import imports, toml

AWKWARD = r'''
version = 2  # a comment with "quotes" and [brackets]
imports = [
  'a#b.toml',  # one
  "c]d.toml",
]
dotted . "key.s" = 0x1f
when = 1979-05-27 07:32:00Z
[plugins."io.containerd.grpc.v1.cri"]
ratio = 0.02
text = """
two \
   lines\t\u00e9 "quoted" """
inline = {a = [1, -2], b.c = true, 'd' = {}}
[[plugins.list]]
name = 'C:\path'
[[plugins.list]]
[plugins.list.below]
on = false
[empty]
'''
ENTRY = "/etc/containerd/conf.d/99-nvidia*.toml"


@pytest.mark.parametrize("text", [AWKWARD, AWKWARD.replace("\n", "\r\n"), "\ufeff" + AWKWARD])
def test_what_is_read_and_written_again_means_the_same(text):
    assert tomllib.loads(toml.dumps(toml.Document(text, "x").table)) == tomllib.loads(AWKWARD)


WORDS = st.text(st.characters(codec="utf-8", exclude_characters="\x7f"), max_size=6)
VALUES = st.recursive(
    st.booleans() | st.integers(-9, 2**40) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@settings(deadline=None, max_examples=60, derandomize=True)
@given(st.dictionaries(WORDS, VALUES, max_size=4))
def test_any_table_reads_back_here_and_in_tomllib(table):
    text = toml.dumps(table)
    assert toml.Document(text, "x").table == tomllib.loads(text) == table


@pytest.mark.parametrize("bad", ["a = ", "a = [1", "a = {", "[a", "= 1", 'a = "x', "a = word", "v.b = 1", "[[v]]"])
def test_bad_toml_names_the_file_and_line(bad):
    with pytest.raises(Invalid, match=r"my\.toml is not valid TOML: line 2"):
        toml.Document(f"v = 1\n{bad}", "my.toml")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "statement",
    [
        "",
        "imports = []\n",
        "imports = [\n  # none\n]\n",
        'imports = ["a"]  # b\n',
        'imports = [\n  "a",  # it\'s ]\n]\n',
        "imports = [\n'#a' # b\n]\n",
    ],
)
def test_an_import_is_added_last_and_removed_without_a_trace(statement, line_end):
    text = f"# Ours.\nversion = 2\n{statement}[debug]\nimports = 1\n".replace("\n", line_end)
    edited = imports.added(toml.Document(text, "x"), ENTRY)
    assert tomllib.loads(edited)["imports"] == [*tomllib.loads(text).get("imports", []), ENTRY]
    assert imports.removed(toml.Document(edited, "x"), ENTRY, whole_statement=not statement) == text


def test_imports_resolve_in_containerds_order(tmp_path):
    (tmp_path / "d").mkdir()
    for name in ("z.toml", ".a.toml", "b.conf"):
        (tmp_path / "d" / name).touch()
    main = toml.Document('imports = ["/first.toml", "d/*.toml", "d/z.toml", "*.toml"]', "x")
    (tmp_path / "config.toml").touch()
    found = imports.resolve(main, tmp_path / "config.toml", [tmp_path / "d/99.toml"])
    assert found == [Path("/first.toml"), *(tmp_path / "d" / name for name in (".a.toml", "99.toml", "z.toml"))]
