"""A Hugging Face model's files: where they are, what they describe, and their weights under one set of names."""

import json
import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import AliasChoices, BaseModel, Field, PositiveInt, ValidationError

from hdsa.errors import HdsaError, bad_file

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
REMEDY = "Give --backbone a BERT, RoBERTa, XLM-R or DistilBERT model."
# Our name for each part of a checkpoint's names. DistilBERT's spelling follows BERT's.
_RENAMED = {
    r"^(bert|roberta|distilbert)\.": "",
    r"^embeddings\.(word|position|token_type)_embeddings\.weight": r"\1_table",
    r"^embeddings\.LayerNorm": "norm",
    r"^(encoder|transformer)\.layer\.": "layer",
    r"attention\.(self\.query|q_lin)": "query",
    r"attention\.(self\.key|k_lin)": "key",
    r"attention\.(self\.value|v_lin)": "value",
    r"attention\.(output\.dense|out_lin)": "mix",
    r"attention\.output\.LayerNorm|sa_layer_norm": "attention_norm",
    r"intermediate\.dense|ffn\.lin1": "expand",
    r"output\.dense|ffn\.lin2": "contract",
    r"output\.LayerNorm|output_layer_norm": "output_norm",
    r"gamma$": "weight",
    r"beta$": "bias",
}

# Takes a name such as `layer0.query.weight`, and the shape that it must have.
type Weights = Callable[[str, tuple[int, ...]], np.ndarray]


def _called(*names: str) -> Any:
    return Field(validation_alias=AliasChoices(*names))


class Architecture(BaseModel, frozen=True):
    """What matters of a config.json. The four families differ only in these."""

    model_type: Literal["bert", "roberta", "xlm-roberta", "distilbert"]
    width: PositiveInt = _called("hidden_size", "dim")
    inner_width: PositiveInt = _called("intermediate_size", "hidden_dim")
    depth: PositiveInt = _called("num_hidden_layers", "n_layers")
    heads: PositiveInt = _called("num_attention_heads", "n_heads")
    activation: Literal["gelu", "gelu_new", "gelu_pytorch_tanh", "relu"] = Field(
        "gelu", validation_alias=AliasChoices("hidden_act", "activation")
    )
    vocab_size: PositiveInt
    max_position_embeddings: PositiveInt
    type_vocab_size: int = 2
    layer_norm_eps: float = 1e-12
    pad_token_id: int | None = 1
    position_embedding_type: Literal["absolute"] = "absolute"
    is_decoder: Literal[False] = False

    @property
    def first_position(self) -> int:
        """RoBERTa counts positions from after its padding id."""
        return (self.pad_token_id or 0) + 1 if "roberta" in self.model_type else 0

    @classmethod
    def read(cls, folder: Path, name: str | None = None) -> Architecture:
        try:
            return cls.model_validate_json((folder / CONFIG).read_bytes())
        except ValidationError as error:
            problem = error.errors()[0]
        if not problem["loc"]:
            cause = f"its {CONFIG} is not a JSON object. Download it again."
        elif problem["type"] == "missing":
            cause = f"its {CONFIG} has no {problem['loc'][0]}. {REMEDY}"
        else:
            cause = f"its {problem['loc'][0]} is {json.dumps(problem['input'])}, which is not supported. {REMEDY}"
        raise bad_file(name or folder, None, cause)


def require_extra() -> None:
    if not all(map(find_spec, ["huggingface_hub", "safetensors", "tokenizers"])):
        raise HdsaError('--encoder pretrained needs more packages. In the clone, run: pip install ".[pretrained]"')


def _fetch(name: str, file: str) -> Path:
    """The folder that now holds this file of the model."""
    from huggingface_hub import hf_hub_download

    folder = Path(name)
    remedy = "Choose a model that has one, or write one with `save_pretrained` of transformers."
    if not folder.is_dir():
        try:
            return Path(hf_hub_download(name, file)).parent
        except Exception as error:  # the hub's errors share no base
            cause = f"it is no folder, and Hugging Face did not serve its {file} ({type(error).__name__})."
            raise bad_file(name, None, f"{cause} {'Check --backbone.' if file == CONFIG else remedy}") from None
    if not (folder / file).is_file():
        raise bad_file(name, None, f"the model has no {file}. {remedy}")
    return folder


def find_backbone(name: str, longest_window: int) -> Path:
    """The model's folder, downloaded if `name` is not one. Its weights come last, once it is known to be of use."""
    require_extra()
    architecture = Architecture.read(_fetch(name, CONFIG), name)
    if longest_window > (most := architecture.max_position_embeddings - architecture.first_position):
        raise bad_file(name, None, f"it reads at most {most} pieces at once. Lower --max-sen-len.")
    _fetch(name, TOKENIZER)
    return _fetch(name, WEIGHTS)


def _our_name(name: str) -> str:
    for pattern, ours in _RENAMED.items():
        name = re.sub(pattern, ours, name)
    return name


def open_weights(folder: Path) -> Weights:
    """All zeros for a run's copy of the backbone, since the run loads weights of its own."""
    from safetensors import SafetensorError, safe_open

    if not (path := folder / WEIGHTS).exists():
        return lambda name, shape: np.zeros(shape, np.float32)
    try:
        file = safe_open(path, "numpy")
    except SafetensorError as error:
        raise bad_file(path, None, f"not a whole safetensors file ({error}). Download it again.") from None
    theirs = {_our_name(name): name for name in file.keys()}  # noqa: SIM118

    def read(name: str, shape: tuple[int, ...]) -> np.ndarray:
        if name not in theirs or (array := file.get_tensor(theirs[name])).shape != shape:
            cause = f"it has no {name} of shape {shape}, which its {CONFIG} calls for. {REMEDY}"
            raise bad_file(path, None, cause)
        return np.asarray(array, np.float32)

    return read
