"""The one typed description of a run. Options, config files, sweeps and the settings reference all come from it."""

import codecs
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from hdsa.errors import HdsaError, bad_file, suggestion

SCALARS = ("lr", "embedding_lr", "backbone_lr", "lambda", "mutual_weight", "coral_weight", "teacher_weight")
SWITCHABLE = ("embedding_lr", "optimizer", "lr", "l2", "clip", "freeze")


def _as_strings(value: Any) -> Any:
    values = [value] if isinstance(value, str | Path) else value
    return [str(item) for item in values if item != ""] if isinstance(values, list | tuple) else values


Strings = Annotated[tuple[str, ...], BeforeValidator(_as_strings)]


def setting(default: Any, help: str, **limits: Any) -> Any:
    """Declares a setting. `limits` are pydantic's: `ge`, `gt`, `le`, `lt`."""
    return Field(default, description=help, **limits)


def canonical(values: Mapping[str, Any]) -> dict[str, Any]:
    """Spells each name with underscores, and each path as a string."""
    names = {name: name.replace("-", "_").rstrip("_").replace("unlabeled_dataset", "target") for name in values}
    return {names[name]: str(value) if isinstance(value, Path) else value for name, value in values.items()}


def read_toml(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise bad_file(path, None, f"not valid TOML: {error}") from None


def option(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")


class Reading(BaseModel):
    """Reading files"""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        alias_generator=lambda name: name.rstrip("_"),
        serialize_by_alias=True,
    )

    encoding: str = setting("utf-8", "Text encoding of the review files.")
    input_format: Literal["ss", "csv", "tsv", "jsonl", "parquet", "text", "libsvm", "tfrecord"] | None = setting(
        None, "Format of the review files, where their names do not tell."
    )
    text_column: str | None = setting(None, "Column with the review's text, if its name is unusual.")
    label_column: str | None = setting(None, "Column with the rating or label.")
    user_column: str | None = setting(None, "Column with the user id.")
    product_column: str | None = setting(None, "Column with the product id.")
    features: Strings = setting((), "Numeric columns to use as side features.")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError("no such encoding; try utf-8, cp1252 or utf-16") from None

    @classmethod
    def declared(cls) -> dict[str, Any]:
        return {name.rstrip("_"): field for name, field in cls.model_fields.items()}

    @classmethod
    def section(cls, name: str | None) -> str | None:
        """The title of the class that declares a setting."""
        owners = [base for base in reversed(cls.__mro__) if issubclass(base, Reading) and name in base.declared()]
        return (owners[0].__doc__ or "Plugins") if owners else None

    @classmethod
    def is_list(cls, name: str) -> bool:
        return get_origin(cls.declared()[name].annotation) is tuple

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validates `values`, whose names may have `-` or `_`."""
        try:
            return cls.model_validate(canonical(values))
        except ValidationError as error:
            raise HdsaError(" ".join(map(cls._explain, error.errors()))) from None

    @classmethod
    def _explain(cls, problem: Any) -> str:
        cause = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            return f"{cause}."
        name = option(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            return f"There is no setting {name}.{suggestion(name, map(option, cls.declared()))}"
        return f"{name} {problem['input']!r}: {cause}."

    def reading(self) -> "Reading":
        return Reading.parse(self.model_dump(include=set(Reading.model_fields)))

    def replace(self, **changes: Any) -> Self:
        return self.parse(self.model_dump() | canonical(changes))


class DataSettings(Reading):
    """Data"""

    dataset: str = setting("demo", "A corpus folder, a file of reviews, or a name under --data-dir. demo is synthetic.")
    target: str | None = setting(None, "The domain to adapt to: a corpus, or a file of unlabelled text.")
    data_dir: str = setting("data", "Where named corpora are looked up and downloaded to.")
    cache_dir: str = setting("data/cache", "Where vocabularies, vectors and records are cached.")
    split_seed: int = setting(0, "Seeds the split of a corpus that has no dev or test file.", ge=0)
    label_map: str | None = setting(None, "Groups of ratings that become classes, such as 1-2,4-5. Others are dropped.")
    drop: float = setting(0.0, "Share of the training labels to leave out, drawn by --seed.", ge=0, lt=1)
    max_doc_len: int = setting(40, "Sentences kept of each review.", ge=1, le=1000)
    max_sen_len: int = setting(50, "Tokens kept of each sentence.", ge=1, le=1000)
    split_by_period: bool = setting(True, "Split into sentences. Off: into windows of --max-sen-len tokens.")
    stride: int | None = setting(None, "Tokens from one window's start to the next. Default: --max-sen-len.", ge=1)
    min_count: int = setting(2, "Training words seen fewer times than this are unknown.", ge=1)
    max_words: int = setting(50_000, "Most words in the vocabulary.", ge=1)
    embeddings: str | None = setting(None, "A word2vec or GloVe file, or 'published'. Default: train word2vec.")
    emb_dim: int | None = setting(None, "Width of word vectors. Default: 200, or that of --embeddings.", ge=1, le=4096)
    extra_text: Strings = setting((), "More corpora or unlabelled files for the vocabulary and word2vec.")
    word2vec: Literal["cbow", "skipgram"] = setting("cbow", "The word2vec model.")
    word2vec_epochs: int | None = setting(None, "Passes of word2vec. Default: more for less text.", ge=1)
    backbone: str | None = setting(None, "Hugging Face name or folder of the model for --encoder pretrained.")
    threads: int | None = setting(None, "CPU threads. Default: all.", ge=1)

    @model_validator(mode="after")
    def _windows_cover_the_text(self) -> Self:
        if self.stride and (self.split_by_period or self.stride > self.max_sen_len):
            raise ValueError("--stride needs --no-split-by-period, and is at most --max-sen-len")
        return self


class ModelSettings(DataSettings):
    """Model"""

    encoder: str = setting("nscla", "nsc, nscla, han, nscua, nscpa, nscupa, huapa, bow, pretrained, or a plugin's.")
    method: str | None = setting(
        None, "naive, teacher, dann, sml, daml, coral, cdan, or a plugin's. Default: naive, or teacher with --target."
    )
    plugin: Strings = setting((), "Python files that add encoders, methods, hooks or settings.")
    hidden_size: int = setting(200, "Width of a recurrent layer, both directions together.", ge=2, multiple_of=2)
    id_dim: int = setting(200, "Width of user and product vectors.", ge=1)
    user_attention: bool = setting(False, "Give --encoder pretrained the user attention of nscua.")
    dropout: float = setting(0.3, "Dropout on word, sentence and review vectors.", ge=0, lt=1)
    word_dropout: float = setting(0.1, "Share of training tokens replaced by the unknown word.", ge=0, lt=1)
    lambda_: float = setting(0.01, "Strength of the gradient flip (dann, cdan, sml, daml).", ge=0)
    peers: int = setting(2, "Number of peers (sml, daml).", ge=2, le=4)
    mutual_weight: float = setting(1.0, "Weight of the loss on peers' soft labels (sml, daml).", ge=0)
    coral_weight: float = setting(1.0, "Weight of the covariance loss (coral).", ge=0)
    teacher_weight: float = setting(1.0, "Weight of the loss on the teacher's labels (teacher).", ge=0)


class TrainingSettings(ModelSettings):
    """Training"""

    seed: int = setting(0, "Seeds weights, batches, dropout and --drop.", ge=0, lt=2**31)
    batch_size: int = setting(
        64, "Reviews in a batch. With adaptation half are the target's; teacher adds as many.", ge=1
    )
    epochs: int = setting(10, "Most passes over the source's training reviews. teacher then adds its own.", ge=1)
    patience: int = setting(3, "End a stage after this many epochs without a gain on dev. 0: never.", ge=0)
    max_steps: int | None = setting(None, "Stop after this many steps.", ge=1)
    max_minutes: float | None = setting(None, "Stop after this many minutes of training.", gt=0)
    select: Literal["dev", "target-dev"] = setting("dev", "What picks the best epoch. target-dev is an oracle.")
    optimizer: Literal["adam", "adagrad", "adadelta", "sgd"] = setting("adam", "The update rule.")
    lr: float = setting(0.004, "Learning rate.", gt=0)
    embedding_lr: float = setting(0.1, "Multiplies the word vectors' update. 0 freezes them.", ge=0)
    backbone_lr: float = setting(0.0, "Multiplies a pretrained backbone's update. 0 freezes it.", ge=0)
    l2: float = setting(0.0, "L2 penalty: this times each weight is added to its gradient.", ge=0)
    clip: float = setting(5.0, "Largest global gradient norm. 0: no clipping.", ge=0)
    average: float = setting(0.998, "Decay a step of the weight average that is scored. 0: no average.", ge=0, lt=1)
    schedule: Strings = setting((), "NAME=SHAPE scales a scalar over the run: lr=cosine, lambda=ramp, lr=0:0,0.1:1.")
    switch: Strings = setting((), "NAME=VALUE to apply mid-run: embedding-lr, optimizer, lr, l2, clip or freeze.")
    switch_step: int | None = setting(None, "Apply --switch after this many steps.", ge=1)
    switch_accuracy: float | None = setting(None, "Apply --switch once dev accuracy reaches this.", gt=0, le=1)
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "Of matrix products in training. auto: bfloat16 where the CPU has it."
    )
    shards: int = setting(2, "Parts of a batch that are computed side by side.", ge=1, le=64)

    def switched(self) -> Self:
        """The settings that hold after the switch."""
        pairs = [change.partition("=")[::2] for change in self.switch]
        changes = canonical(dict(pairs))
        if "freeze" in changes:
            changes["freeze"] = [pattern for name, pattern in pairs if name == "freeze"]
        if not set(changes) <= set(SWITCHABLE):
            raise HdsaError(f"--switch takes NAME=VALUE, where NAME is one of {', '.join(SWITCHABLE)}.")
        return self.replace(**changes)

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if bool(self.switch) != bool(self.switch_step or self.switch_accuracy):
            raise ValueError("--switch goes together with --switch-step or --switch-accuracy")
        if self.select == "target-dev" and not self.target:
            raise ValueError("--select target-dev needs --target")
        return self


class Settings(TrainingSettings):
    """Checkpoints and logs"""

    checkpoint: str | None = setting(None, "Start from what fits of this run or TensorFlow checkpoint.")
    restore_include: Strings = setting((), "Restore only the variables that match one of these patterns.")
    restore_exclude: Strings = setting((), "Do not restore the variables that match one of these patterns.")
    name_map: str | None = setting(None, "A TOML file that maps our variable names to those in --checkpoint.")
    freeze: Strings = setting((), "Hold the variables that match one of these patterns still.")
    checkpoint_every: int = setting(1000, "Steps between checkpoints. Each epoch ends with one too.", ge=1)
    log_every: int = setting(100, "Steps between logged training metrics.", ge=1)
    histograms_every: int = setting(0, "Steps between activation histograms. 0: none.", ge=0)
    importance_every: int = setting(0, "Steps between importance summaries. 0: none.", ge=0)

    @model_validator(mode="after")
    def _restores_from_something(self) -> Self:
        if not self.checkpoint and (self.restore_include or self.restore_exclude or self.name_map):
            raise ValueError("--restore-include, --restore-exclude and --name-map need --checkpoint")
        return self
