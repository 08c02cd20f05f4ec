import json
from importlib import import_module
from importlib.util import find_spec

import pytest

from meridian.errors import MeridianError
from meridian.llm import cache, mlx
from meridian.llm.types import Message, ModelError, Reply, Request, ToolSpec
from support import models, need

pytestmark = pytest.mark.real

# A system message keeps the template from adding its own, longer one: MLX is slow on a CPU.
FRANCE = Request(
    [Message("system", ""), Message("user", "What is the capital of France?")], max_tokens=8, temperature=0
)
CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
READ = ToolSpec("read_file", "Read a file", {"type": "object", "properties": {"path": {"type": "string"}}})
TINY = f"mlx:{models.TINY}"


@pytest.fixture(autouse=True)
def checkpoint():
    need(find_spec("mlx_lm"), "the `mlx` extra")
    return models.checkpoint()


def first_layer(model):
    with model.resident.use() as engine:
        return engine.layers[0]


@pytest.mark.smoke
def test_it_answers_keeps_to_a_schema_and_reuses_its_cache(use):
    model = use(TINY, vram=0.6)
    reply = model.reply(FRANCE)
    assert "Paris" in reply.text and reply.usage.input_tokens == model.count(FRANCE)
    assert (model.context, model.protocol, model.parameters) == (2048, "constrained", 134_515_008)
    shaped = model.reply(FRANCE._replace(schema=CITY, max_tokens=20))
    assert json.loads(shaped.text) == {"city": "Paris"} and shaped.usage.cached_tokens == model.count(FRANCE) - 1
    italy = FRANCE._replace(messages=[FRANCE.messages[0], Message("user", "What is the capital of Italy?")])
    assert "Rome" in model.reply(italy).text
    assert model.reply(italy, lambda *piece: True).finish == "aborted"
    with pytest.raises(ModelError, match="no room"):
        model.reply(Request([Message("user", "word " * 3000)]))


def test_weights_and_cache_are_quantized_with_more_bits_for_sensitive_layers(use, meridian, checkpoint, monkeypatch):
    monkeypatch.setenv("MERIDIAN_MODEL_CACHE", str(meridian.home / "models"))
    meridian.configure('[mlx]\nweights = "mixed_4_6"\nkv_cache = "8bit"')
    model = use(f"mlx:{checkpoint}")
    assert model.reply(FRANCE._replace(max_tokens=2)).text.startswith("The")
    assert first_layer(model).bits == 8
    folder = cache.folder_for(checkpoint, "mlx-mixed_4_6")
    layers = json.loads((folder / "config.json").read_text())["quantization"]
    assert [layers[f"model.layers.0.self_attn.{name}_proj"]["bits"] for name in "qv"] == [4, 6]
    assert (folder / "model.safetensors").stat().st_size < (checkpoint / "model.safetensors").stat().st_size / 3


def test_a_window_holds_the_cache_to_its_size_and_keeps_the_sinks(use, meridian):
    meridian.configure("[mlx]\nkv_window = 16\nsink_tokens = 2")
    model = use(TINY)
    assert "Paris" in model.reply(FRANCE).text
    layer = first_layer(model)
    assert (layer.keys.shape[2], layer.keep) == (16, 2) and layer.offset > 24


@pytest.mark.parametrize(
    "shape",
    [
        {"model_type": "gemma3_text", "sliding_window": 8, "sliding_window_pattern": 2},
        {"model_type": "qwen3_5", "full_attention_interval": 2, "linear_num_value_heads": 2, "linear_num_key_heads": 2}
        | {"linear_key_head_dim": 32, "linear_value_head_dim": 32},
    ],
    ids=lambda shape: shape["model_type"],
)
def test_a_cache_that_cannot_be_cut_back_is_reused_all_the_same(use, checkpoint, tmp_path, shape):
    import mlx.core as mx
    from mlx.utils import tree_flatten

    folder = tmp_path / "model"
    folder.mkdir()
    for path in checkpoint.glob("tokenizer*"):
        (folder / path.name).symlink_to(path)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "head_dim": 32, "num_hidden_layers": 2, "vocab_size": 49152}
    config = shape | sizes | {"num_attention_heads": 2, "num_key_value_heads": 1, "max_position_embeddings": 4096}
    (folder / "config.json").write_text(json.dumps(config))
    module = import_module(f"mlx_lm.models.{shape['model_type']}")
    mx.random.seed(1)
    weights = dict(tree_flatten(module.Model(module.ModelArgs.from_dict(config)).parameters()))
    mx.save_safetensors(str(folder / "model.safetensors"), weights)
    model, short = use(f"mlx:{folder}"), FRANCE._replace(max_tokens=2)
    longer = short._replace(messages=[*short.messages, *short.messages])
    first, resumed, again = (model.reply(request) for request in (short, longer, longer))
    assert first.usage.cached_tokens == 0 < resumed.usage.cached_tokens < again.usage.cached_tokens

    def second_layer():
        """What it holds for the prompt depends on all that the first layer remembered."""
        with model.resident.use() as engine:
            return engine.layers[1].values[..., : again.usage.input_tokens, :]

    reused = second_layer()
    model.unload()
    assert model.reply(longer).usage.cached_tokens == 0 and mx.allclose(reused, second_layer(), atol=1e-4)


def test_a_template_with_tools_makes_calls_native(use, tool_checkpoint):
    model, request = use(f"mlx:{tool_checkpoint}"), FRANCE._replace(tools=[READ])
    assert model.protocol == "native" and model.count(request) > model.count(FRANCE) + 20
    written = 'Look.\n<tool_call>{"name": "read_file", "arguments": {"path": "a"}}</tool_call><tool_call>{</tool_call>'
    with model.resident.use() as engine:
        reply = mlx.with_calls(Reply(written), engine.tokenizer, request)
    assert (reply.text, reply.tool_calls[0][1:]) == ("Look.\n<tool_call>{</tool_call>", ("read_file", '{"path": "a"}'))


def test_what_mlx_cannot_do_is_said(use, meridian, tmp_path):
    with pytest.raises(MeridianError, match="not a model that MLX can load"):
        use(f"mlx:{tmp_path}")
    (tmp_path / "config.json").write_text('{"model_type": "llama"}')
    (tmp_path / "model.safetensors").write_text("damaged")
    with pytest.raises(ModelError, match="MLX could not load"):
        use(f"mlx:{tmp_path}")
    meridian.configure('[mlx]\nkv_window = 64\nkv_cache = "4bit"')
    with pytest.raises(MeridianError, match="cannot quantize a windowed KV cache"):
        use(TINY)
