"""Our transformer beside `transformers`, and the models that it refuses."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from hdsa.backend import tf
from hdsa.data.batches.batch import Layout
from hdsa.data.text.backbone import Architecture, find_backbone, open_weights
from hdsa.data.text.pieces import Pieces
from hdsa.errors import HdsaError
from hdsa.models.module import Pass
from hdsa.models.transformer import Transformer
from tests.backbones import REFERENCE, SEQUENCES, VARIANTS, write_backbone

pytest.importorskip("tokenizers")


def transformer_in(folder, frozen=0):
    architecture = Architecture.read(Path(folder))
    return Transformer(architecture, open_weights(Path(folder)), architecture.depth, frozen)


def packed_states(transformer, pass_):
    """SEQUENCES in two lanes: the first alone, and the others end to end. Both lanes end with padding."""
    segments = np.array([[0] * 9 + [3], [1] * 3 + [2] * 6 + [3]], np.int32)
    real = segments < 3
    positions = np.where(real, real.cumsum().reshape(real.shape) - 1, 0)
    layout = Layout(tf.constant(positions.T), None, tf.constant(segments.T), tf.range(3))
    states = transformer(tf.constant(np.concatenate(SEQUENCES)), layout, pass_)
    return tf.boolean_mask(tf.transpose(states, [1, 0, 2]), real)


@pytest.mark.parametrize("variant", VARIANTS)
def test_hidden_states_match_those_of_transformers(variant):
    states = packed_states(transformer_in(write_backbone(Path("model"), **VARIANTS[variant])), Pass())
    np.testing.assert_allclose(states, np.load(REFERENCE)[variant], atol=2e-5)


def test_bfloat16_gives_nearly_the_gradients_of_float32(backbone):
    transformer, gradients = transformer_in(backbone), []
    for dtype in (tf.float32, tf.bfloat16):
        with tf.GradientTape() as tape:
            total = tf.reduce_sum(packed_states(transformer, Pass(True, dtype))[:, 0])
        gradients.append(tape.gradient(total, transformer.layers[0].value.kernel).numpy())
    assert 0 < np.linalg.norm(gradients[1] - gradients[0]) < 0.1 * np.linalg.norm(gradients[0])


def test_frozen_layers_take_the_embeddings_with_them(backbone):
    variables = transformer_in(backbone, frozen=2).variables()
    assert {name.split("/")[0] for name, variable in variables.items() if variable.trainable} == {"layer2"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"model_type": "mpnet"}, 'model_type is "mpnet"'),
        ({"position_embedding_type": "relative_key"}, "position_embedding_type is"),
        ({"hidden_act": "silu"}, "hidden_act is"),
        ({"is_decoder": True}, "is_decoder is true"),
        ({"model_type": "roberta", "pad_token_id": 1, "max_position_embeddings": 129}, "at most 127 pieces"),
    ],
)
def test_an_unsupported_model_is_refused_before_its_weights_are_downloaded(monkeypatch, change, reason):
    folder, asked = write_backbone(Path("hub"), **change), []

    def download(name, file):
        asked.append(file)
        return Path(folder, file)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(HdsaError, match=f"someone/model.*{reason}"):
        find_backbone("someone/model", 128)
    assert asked == ["config.json"]


def test_a_pickle_is_never_opened(backbone):
    shutil.copytree(backbone, "model")
    Path("model/model.safetensors").rename("model/pytorch_model.bin")
    with pytest.raises(HdsaError, match=r"has no model\.safetensors"):
        find_backbone("model", 128)


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_file_that_is_cut_off_is_named(backbone, file):
    folder = shutil.copytree(backbone, Path("model"))
    (folder / file).write_bytes((folder / file).read_bytes()[:-20])
    with pytest.raises(HdsaError, match=f"{file}.*Download it again"):
        transformer_in(Pieces(folder).backbone)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"num_hidden_layers": 4}, r"no layer3\.query\.weight"),
        ({"intermediate_size": 16}, r"expand\.weight of shape \(16, 8\)"),
        ({"vocab_size": 10}, "tokenizer that the model was trained with"),
    ],
)
def test_files_that_disagree_are_refused(backbone, change, reason):
    config = shutil.copytree(backbone, Path("model")) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(HdsaError, match=reason):
        transformer_in(Pieces(config.parent).backbone)
