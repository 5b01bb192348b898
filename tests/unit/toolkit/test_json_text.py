import json

from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.nvidia.plugins.module_utils._toolkit.json_text import put

WORDS = st.text('ab{}",:\\ é', max_size=4)
VALUES = st.recursive(
    st.booleans() | st.integers(-9, 9) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=5,
)
TABLES = st.dictionaries(WORDS, VALUES, max_size=3)


@settings(deadline=None, max_examples=80, derandomize=True)
@given(TABLES, TABLES, st.sampled_from([None, 0, 3, "\t"]), st.sampled_from(["\n", "\r\n"]))
def test_a_member_is_added_and_removed_without_a_trace(rest, inner, indent, line_end):
    text = json.dumps({"runtimes": inner, **rest}, indent=indent, ensure_ascii=False).replace("\n", line_end)
    edited = put(text, ["runtimes", "nvidia"], {"args": [], "path": "x"})
    assert json.loads(edited) == {"runtimes": {**inner, "nvidia": {"args": [], "path": "x"}}, **rest}
    assert put(edited, ["runtimes", "nvidia"], None) == text
    assert json.loads(put(edited, ["runtimes"], None)) == rest


def test_a_new_member_is_laid_out_like_its_neighbours():
    text = '\ufeff{\r\n\t"dns" : [ "a" ]\r\n}'
    assert put(text, ["features", "cdi"], True) == text.replace("]", '],\r\n\t"features": {\r\n\t\t"cdi": true\r\n\t}')
    assert put("{}\n", ["a", "b"], 1) == json.dumps({"a": {"b": 1}}, indent=2) + "\n"
