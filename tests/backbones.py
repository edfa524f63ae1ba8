"""Tiny random models of each family, laid out as on Hugging Face.

`python -m tests.backbones` needs `torch` and `transformers`, and stores their hidden states for these models.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest

REFERENCE = Path(__file__).parent / "models" / "hidden_states.npz"
LETTERS = "abcdefghijklmnopqrstuvwxyzT.'(好吃。"
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", *LETTERS, *(f"##{letter}" for letter in LETTERS)]
WIDTH, INNER, LAYERS, POSITIONS = 8, 12, 3, 514
SEQUENCES = [[2, 4, 9, 30, 41, 7, 8, 31, 3], [2, 12, 3], [2, 50, 6, 6, 20, 3]]
# Between them, they cover the ways in which published checkpoints differ.
VARIANTS = {
    "bert": {"pooler": True},
    "old-bert": {"family": "bert", "prefix": "bert.", "norm": ("gamma", "beta"), "hidden_act": "gelu_new"},
    "roberta": {"family": "roberta", "prefix": "roberta.", "dtype": "float16", "layer_norm_eps": 1e-2},
    "xlm-roberta": {"family": "xlm-roberta", "dtype": "bfloat16", "hidden_act": "relu"},
    "distilbert": {"family": "distilbert", "prefix": "distilbert."},
}


def _tokenizer():
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    cased = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": False, "lowercase": False}
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "BertNormalizer"} | cased,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": model | {"max_input_chars_per_word": 100, "vocab": {piece: n for n, piece in enumerate(PIECES)}},
    }


def _layout(family):
    """The config, and the shape of each module's weight."""
    config = {"model_type": family, "vocab_size": len(PIECES), "max_position_embeddings": POSITIONS}
    shapes = {
        "embeddings.word_embeddings": (len(PIECES), WIDTH),
        "embeddings.position_embeddings": (POSITIONS, WIDTH),
        "embeddings.LayerNorm": (WIDTH,),
    }
    if family == "distilbert":
        config |= {"dim": WIDTH, "hidden_dim": INNER, "n_layers": LAYERS, "n_heads": 2}
        stack, names = "transformer", [f"attention.{part}_lin" for part in ("q", "k", "v", "out")]
        names += ["sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"]
    else:
        config |= {"hidden_size": WIDTH, "intermediate_size": INNER, "num_hidden_layers": LAYERS}
        config |= {"num_attention_heads": 2, "pad_token_id": int(family != "bert")}
        shapes["embeddings.token_type_embeddings"] = (2, WIDTH)
        stack, names = "encoder", [f"attention.self.{part}" for part in ("query", "key", "value")]
        names += ["attention.output.dense", "attention.output.LayerNorm"]
        names += ["intermediate.dense", "output.dense", "output.LayerNorm"]
    sizes = [*[(WIDTH, WIDTH)] * 4, (WIDTH,), (INNER, WIDTH), (WIDTH, INNER), (WIDTH,)]
    for layer in range(LAYERS):
        shapes |= {f"{stack}.layer.{layer}.{name}": size for name, size in zip(names, sizes, strict=True)}
    return config, shapes


def write_backbone(folder, family="bert", prefix="", norm=("weight", "bias"), dtype="float32", pooler=False, **more):
    """Its pieces are single letters. `more` goes into its config."""
    import ml_dtypes
    from safetensors.numpy import save_file

    config, shapes = _layout(family)
    if pooler:
        shapes["pooler.dense"] = (WIDTH, WIDTH)
    rng, arrays = np.random.RandomState(0), {}  # the one generator whose stream NumPy never changes
    for name, shape in shapes.items():
        weight, bias = norm if len(shape) == 1 else ("weight", "bias")
        arrays[f"{prefix}{name}.{weight}"] = rng.normal(len(shape) == 1, 0.5, shape)
        if not name.endswith("_embeddings"):
            arrays[f"{prefix}{name}.{bias}"] = rng.normal(0, 0.5, shape[0])
    kind = getattr(ml_dtypes, dtype, dtype)
    folder.mkdir(parents=True, exist_ok=True)
    save_file({name: array.astype(kind) for name, array in arrays.items()}, folder / "model.safetensors")
    (folder / "tokenizer.json").write_text(json.dumps(_tokenizer()))
    (folder / "config.json").write_text(json.dumps(config | more))
    return str(folder)


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    pytest.importorskip("tokenizers")
    return write_backbone(tmp_path_factory.mktemp("backbone"))


def reference_states(variant):
    """[pieces, width]: what `transformers` gives for each of SEQUENCES alone."""
    import torch
    from transformers import AutoModel

    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        model = AutoModel.from_pretrained(write_backbone(Path(folder), **VARIANTS[variant]), dtype=torch.float32)
        return np.concatenate([model(torch.tensor([ids])).last_hidden_state[0].numpy() for ids in SEQUENCES])


if __name__ == "__main__":
    np.savez(REFERENCE, **{variant: reference_states(variant) for variant in VARIANTS})
