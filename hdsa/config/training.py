"""The model, its training, and what is kept of it. An encoder or a method declares its own settings beside itself."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import model_validator

from hdsa.config.declaration import Strings, canonical, setting
from hdsa.config.hardware import HardwareSettings
from hdsa.errors import HdsaError


def refines_only(values: Mapping[str, Any]) -> bool:
    """Whether --checkpoint is a whole model that takes the place of the method's own stages."""
    knows_target = any(values.get(name) is not None for name in ("target_labels", "target_shares"))
    in_part = any(values.get(name) for name in ("restore_include", "restore_exclude", "name_map"))
    return knows_target and bool(values.get("checkpoint")) and not in_part


class ModelSettings(HardwareSettings):
    """Model"""

    encoder: str = setting("nscla", "How a review becomes a vector.")
    method: str | None = setting(None, "Which losses and stages train the model.")
    distill: str | None = setting(None, "Learn from this run's probabilities for all the training text.", "file")
    plugin: Strings = setting((), "Python files that add encoders, methods, hooks or settings.", "incidental")
    hidden_size: int = setting(
        128, "Width of a recurrent layer, both directions together.", "size", ge=2, multiple_of=2
    )
    id_dim: int = setting(200, "Width of user and product vectors.", "size", ge=1)
    user_attention: bool = setting(False, "Give --encoder pretrained the user attention of nscua.", "size")
    ngram_weight: float = setting(
        0.25, "Share of the prediction that comes from a linear model of words and word pairs.", "size", ge=0, lt=1
    )
    ordinal_weight: float = setting(4.0, "Weight of a loss that grows with the distance from the true rating.", ge=0)
    dropout: float = setting(0.25, "Dropout on word, sentence and review vectors.", ge=0, lt=1)
    word_dropout: float = setting(0.1, "Share of training tokens replaced by the unknown word.", ge=0, lt=1)
    initial_state: Literal["zero", "learned"] = setting(
        "zero", "What a recurrent layer starts each sequence from.", "size"
    )
    forget_bias: float = setting(1.0, "What an LSTM's forget gates start with as their bias.")
    first_attention: Literal["random", "even"] = setting("random", "How attention is spread before training.")


class TrainingSettings(ModelSettings):
    """Training"""

    seed: int = setting(0, "Seeds weights, batches, dropout and --drop.", ge=0, lt=2**31)
    batch_size: int = setting(64, "Reviews in a batch. With dann and its relatives, half are the target's.", ge=1)
    epochs: int | None = setting(
        None, "Most passes over the training reviews. Default: from 30 on a tiny corpus down to 2.", "raisable", ge=1
    )
    patience: int | None = setting(
        None,
        "End a stage after this many epochs without a gain on dev. 0: never. Default: 3, more on a small corpus.",
        "raisable",
        ge=0,
    )
    max_steps: int | None = setting(None, "Stop after this many steps.", "raisable", ge=1)
    max_minutes: float | None = setting(None, "Stop after this many minutes of training.", "raisable", gt=0)
    dev_reviews: int | None = setting(None, "Score at most this many dev reviews. Default: all.", ge=1)
    select: Literal["dev", "target-dev"] = setting("dev", "What picks the best epoch. target-dev is an oracle.")
    select_by: Literal["loss", "accuracy"] = setting("loss", "The score that picks the best epoch.")
    optimizer: Literal["adam", "adagrad", "adadelta", "sgd"] = setting("adam", "The update rule.", "switchable")
    lr: float = setting(0.005, "Learning rate.", "schedulable", "switchable", gt=0)
    embedding_lr: float = setting(
        0.15, "Multiplies the word vectors' update. 0 freezes them.", "schedulable", "switchable", ge=0
    )
    backbone_lr: float = setting(0.0, "Multiplies a pretrained backbone's update. 0 freezes it.", "schedulable", ge=0)
    l2: float = setting(0.0, "L2 penalty: this times each weight is added to its gradient.", "switchable", ge=0)
    clip: float = setting(5.0, "Largest global gradient norm. 0: no clipping.", "switchable", ge=0)
    average: float = setting(0.995, "Decay a step of the weight average that is scored. 0: no average.", ge=0, lt=1)
    schedule: Strings = setting(
        ("lr=0:1,0.6:1,1:0.1",), "NAME=SHAPE scales a scalar over a stage: lr=constant, lambda=ramp, lr=0:0,0.1:1."
    )
    refine_steps: int = setting(48, "Fewest steps of the stage for --target-labels and --target-shares.", ge=1)
    refine_passes: int = setting(4, "That stage's passes over --target-labels.", ge=1)
    refine_rate: float = setting(0.3, "Multiplies the learning rate in that stage.", gt=0)
    switch: Strings = setting((), "NAME=VALUE to apply mid-run: embedding-lr, optimizer, lr, l2, clip or freeze.")
    switch_step: int | None = setting(None, "Apply --switch after this many steps.", ge=1)
    switch_accuracy: float | None = setting(None, "Apply --switch once dev accuracy reaches this.", gt=0, le=1)

    def switched(self) -> Self:
        """The settings that hold after the switch."""
        pairs = [change.partition("=")[::2] for change in self.switch]
        changes = canonical(dict(pairs))
        if "freeze" in changes:
            changes["freeze"] = [pattern for name, pattern in pairs if name == "freeze"]
        if not set(changes) <= set(switchable := self.having("switchable")):
            raise HdsaError(f"--switch takes NAME=VALUE, where NAME is one of {', '.join(switchable)}.")
        return self.replace(**changes)

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if bool(self.switch) != bool(self.switch_step or self.switch_accuracy):
            raise ValueError("--switch goes together with --switch-step or --switch-accuracy")
        if self.target_label_map and not self.target:
            raise ValueError("--target-label-map needs --target")
        if self.target_shares and not self.target:
            raise ValueError("--target-shares needs --target, the text that they are the shares of")
        if self.select == "target-dev" and not self.target:
            raise ValueError("--select target-dev needs --target")
        return self


class Settings(TrainingSettings):
    """Checkpoints and logs"""

    checkpoint: str | None = setting(None, "Start from what fits of this run or TensorFlow checkpoint.")
    restore_include: Strings = setting((), "Restore only the variables that match one of these patterns.")
    restore_exclude: Strings = setting((), "Do not restore the variables that match one of these patterns.")
    name_map: str | None = setting(None, "A TOML file that maps our variable names to those in --checkpoint.")
    freeze: Strings = setting((), "Hold the variables that match one of these patterns still.", "switchable")
    checkpoint_every: int = setting(
        1000, "Steps between checkpoints. Each epoch ends with one too.", "incidental", ge=1
    )
    log_every: int = setting(100, "Steps between logged training metrics.", "incidental", ge=1)
    histograms_every: int = setting(0, "Steps between activation histograms. 0: none.", "incidental", ge=0)
    importance_every: int = setting(0, "Steps between importance summaries. 0: none.", "incidental", ge=0)

    @property
    def knows_target(self) -> bool:
        return bool(self.target_labels or self.target_shares)

    @property
    def only_refines(self) -> bool:
        return refines_only(vars(self))

    @model_validator(mode="after")
    def _restores_from_something(self) -> Self:
        if not self.checkpoint and (self.restore_include or self.restore_exclude or self.name_map):
            raise ValueError("--restore-include, --restore-exclude and --name-map need --checkpoint")
        return self
