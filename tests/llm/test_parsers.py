import json
import struct
from contextlib import nullcontext, suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.llm import chat, dimensions, framing, gguf_header, weights
from meridian.llm.draft import Draft
from meridian.llm.types import ModelError, Usage

pytestmark = pytest.mark.quick

KEYS = "choices delta message content tool_calls function name arguments index id usage prompt_tokens thinking_blocks"
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3),
    max_leaves=8,
)
# Llama 3.1 8B at 4 bits: 128 KiB of cache for each token.
LLAMA = dimensions.from_config(
    {"num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8, "hidden_size": 4096}
    | {"max_position_embeddings": 131072},
    int(4.7 * dimensions.GB),
)


def drafted(pieces):
    draft = Draft(None)
    for piece in pieces:
        draft.write(piece)
    return draft.reply("stop", Usage())[:2]


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("\n<think>a < b</think>\n\n  code", ("  code", "a < b")),
        ("<think>never closed </thi", ("", "never closed </thi")),
        ("x = '<think>y</think>'", ("x = '<think>y</think>'", "")),
        ("<thi", ("<thi", "")),
    ],
)
def test_thinking_in_tags_is_split_off(raw, expected):
    assert drafted([raw]) == drafted(raw) == expected


@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "</", "think>", "\n", " ", "a"])))
def test_how_a_reply_is_chunked_changes_nothing(pieces):
    whole = "".join(pieces)
    assert drafted(pieces) == drafted([whole]) == drafted(whole)


@given(ANY_JSON, ANY_JSON, ANY_JSON)
def test_no_chunk_breaks_the_reader(delta, call, usage):
    chunks = [{"choices": [{"delta": delta}, call], "usage": usage}, {"choices": [{"delta": {"tool_calls": [call]}}]}]
    reply = chat.read([*chunks, {"done": True}], None)
    assert all(isinstance(field, str) for each in reply.tool_calls for field in each) and reply.usage.input_tokens >= 0


@given(st.binary(max_size=80))
def test_a_damaged_gguf_file_is_an_error(tmp_path_factory, tail):
    path = tmp_path_factory.getbasetemp() / "damaged.gguf"
    path.write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 1, 99) + tail)
    with pytest.raises(ModelError, match="not a usable GGUF file"):
        gguf_header.read(path)


def test_vram_gives_the_context_that_fits():
    assert [dimensions.Limits(vram=gb).context(LLAMA, None) for gb in (6.01, 8.01, 80)] == [8192, 24576, 131072]
    assert dimensions.Limits(vram=6.01).context(LLAMA, None, kv_bits=8) == 16384
    assert dimensions.Limits(budget=4096, vram=8).context(LLAMA, None) == 4096
    with pytest.raises(ModelError, match=r"does not fit in 4 GB.*needs 5\.2 GB"):
        dimensions.Limits(vram=4).context(LLAMA, None)


def test_without_a_limit_the_context_is_modest():
    assert [dimensions.Limits().context(LLAMA, None, gb * dimensions.GB) for gb in (64, 5.51, 1)] == [16384, 4096, 2048]


def test_a_budget_is_held_to_the_memory_but_a_setting_is_believed():
    assert [dimensions.Limits(budget=65536).context(LLAMA, None, gb * dimensions.GB) for gb in (64, 5.51)] == [
        65536,
        4096,
    ]
    assert dimensions.Limits().context(LLAMA, 65536, dimensions.GB) == 65536


def test_the_build_is_chosen_by_its_quantization():
    parts = [f"big/m-Q8_0-0000{n}-of-00002.gguf" for n in (1, 2)]
    names = ["mmproj-Q4_K_M.gguf", "m-Q2_K.gguf", "m-UD-Q4_K_M.gguf", "m-Q4_K_M.gguf", "m-BF16.gguf", *parts, "a.md"]
    assert weights.choose(names, "") == ["m-Q4_K_M.gguf"]
    assert weights.choose(names, "q8_0") == parts
    assert weights.choose(names, "m-Q2_K.gguf") == ["m-Q2_K.gguf"]
    with pytest.raises(ModelError, match="no GGUF file for 'F16'"):
        weights.choose(names, "F16")


def test_the_calls_of_a_whole_reply_stay_apart_under_one_id():
    calls = [{"id": "0", "function": {"name": "read", "arguments": text}} for text in ('{"a": 1}', '{"a": 2}')]
    first, second = chat.read([{"choices": [{"message": {"tool_calls": calls}}]}], None).tool_calls
    assert (first.arguments, second.arguments) == ('{"a": 1}', '{"a": 2}') and first.id != second.id


def cut(whole, places):
    return [whole[start:end] for start, end in pairwise([0, *sorted(places), len(whole)])]


@given(
    st.lists(st.dictionaries(st.just("a"), st.text() | st.lists(st.integers()), min_size=1), max_size=4),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff", ": ping\n\n", "data: ping\n\n", "data: {}\n\n", "event: chunk\nid: 1\n"]),
    st.sampled_from([None, 1]),
    st.lists(st.integers(0, 200)),
)
def test_events_arrive_whole_however_they_are_framed_and_cut(sent, ending, lead, indent, places):
    texts = (json.dumps(each, ensure_ascii=False, indent=indent).replace("\n", "\ndata:") for each in sent)
    stream = (lead + "".join(f"data: {text}\n\n" for text in texts)).replace("\n", ending)
    assert list(framing.objects(cut(stream.encode(), places))) == sent


@given(st.lists(st.binary() | st.sampled_from([b"data:", b"{", b'"a":1}', b"\n", b"\r", b"[DONE]"])))
def test_how_any_bytes_are_cut_changes_nothing(blocks):
    assert list(framing.objects(blocks)) == list(framing.objects([b"".join(blocks)]))


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.text('{}"\\ x')), min_size=1, max_size=4, unique=True),
    st.lists(st.integers(0, 20)),
    st.booleans(),
    st.booleans(),
)
def test_calls_that_share_an_id_and_an_index_stay_apart(made, places, repeats_name, has_id):
    parts = [
        {"index": 0, "id": "x" * has_id, "function": {"name": name * (repeats_name or not n), "arguments": piece}}
        for name, text in made
        for n, piece in enumerate(cut(json.dumps({"text": text}), places))
    ]
    heard = []
    chunks = [*({"choices": [{"delta": {"tool_calls": [part]}}]} for part in parts), {"done": True}]
    calls = chat.read(chunks, lambda piece, is_aside: heard.append(piece)).tool_calls
    assert [(each.name, json.loads(each.arguments)["text"]) for each in calls] == made
    assert len({each.id for each in calls}) == len(made) and "".join(heard) == "".join(c.arguments for c in calls)


def test_a_model_may_have_thinking_tags_of_its_own():
    draft = Draft(None, ("<|channel>thought", "<channel|>"))
    draft.write("<|channel>thought\nhm<channel|>yes")
    assert draft.reply("stop", Usage())[:2] == ("yes", "hm")


@given(st.dictionaries(st.integers(4, 230), st.integers(0, 255), max_size=3))
def test_a_gguf_header_with_wrong_bytes_gives_a_usable_context_or_an_error(tmp_path_factory, damage):
    def text(value):
        return struct.pack("<Q", len(value)) + value.encode()

    numbers = {"block_count": 2, "embedding_length": 64, "context_length": 4096, "attention.head_count": 4}
    data = bytearray(b"GGUF" + struct.pack("<IQQ", 3, 0, 5) + text("general.architecture") + b"\x08\0\0\0" + text("m"))
    data += b"".join(text(f"m.{name}") + struct.pack("<Ii", 5, value) for name, value in numbers.items())
    for at, byte in damage.items():
        data[at % len(data)] = byte
    (path := tmp_path_factory.getbasetemp() / "flipped.gguf").write_bytes(data)
    with suppress(ModelError) if damage else nullcontext():
        context = dimensions.Limits().context(dimensions.from_gguf(gguf_header.read(path), 0), None, dimensions.GB)
        assert context > 0 if damage else context == 4096
