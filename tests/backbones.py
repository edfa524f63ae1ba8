import json

import numpy as np
import pytest


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """A one-layer BERT with random weights and single letters for pieces, laid out as on Hugging Face."""
    pytest.importorskip("keras_hub")
    from safetensors.numpy import save_file

    folder, letters, width = tmp_path_factory.mktemp("backbone"), "abcdefghijklmnopqrstuvwxyz.'(", 8
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", *letters, *(f"##{letter}" for letter in letters)]
    model = {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    }
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": model | {"vocab": {piece: number for number, piece in enumerate(pieces)}},
    }
    config = {"model_type": "bert", "architectures": ["BertModel"], "vocab_size": len(pieces), "num_hidden_layers": 1}
    config |= {
        "num_attention_heads": 2,
        "hidden_size": width,
        "intermediate_size": width,
        "max_position_embeddings": 64,
    }
    rows = {"word": len(pieces), "position": 64, "token_type": 2}
    shapes = {f"embeddings.{table}_embeddings.weight": (count, width) for table, count in rows.items()}
    dense = ["self.query", "self.key", "self.value", "output.dense"]
    dense = [*(f"attention.{name}" for name in dense), "intermediate.dense", "output.dense"]
    for name in ["pooler.dense", *(f"encoder.layer.0.{name}" for name in dense)]:
        shapes |= {f"{name}.weight": (width, width), f"{name}.bias": (width,)}
    for name in ["embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"]:
        shapes |= {f"{name}.LayerNorm.{part}": (width,) for part in ("weight", "bias")}
    rng = np.random.default_rng(0)
    save_file(
        {name: rng.normal(0, 0.5, shape).astype("float32") for name, shape in shapes.items()},
        folder / "model.safetensors",
    )
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)
