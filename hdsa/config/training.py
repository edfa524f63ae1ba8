"""The model, its training, and what is kept of it. An encoder or a method declares its own settings beside itself."""

from typing import Literal, Self

from pydantic import model_validator

from hdsa.config.declaration import Strings, canonical, setting
from hdsa.config.text import DataSettings
from hdsa.errors import HdsaError


class ModelSettings(DataSettings):
    """Model"""

    encoder: str = setting("nscla", "nsc, nscla, han, nscua, nscpa, nscupa, huapa, bow, pretrained, or a plugin's.")
    method: str | None = setting(
        None, "naive, teacher, dann, sml, daml, coral, cdan, or a plugin's. Default: naive, or teacher with --target."
    )
    plugin: Strings = setting((), "Python files that add encoders, methods, hooks or settings.", "incidental")
    hidden_size: int = setting(
        200, "Width of a recurrent layer, both directions together.", "size", ge=2, multiple_of=2
    )
    id_dim: int = setting(200, "Width of user and product vectors.", "size", ge=1)
    user_attention: bool = setting(False, "Give --encoder pretrained the user attention of nscua.", "size")
    dropout: float = setting(0.3, "Dropout on word, sentence and review vectors.", ge=0, lt=1)
    word_dropout: float = setting(0.1, "Share of training tokens replaced by the unknown word.", ge=0, lt=1)
    lambda_: float = setting(0.01, "Strength of the gradient flip (dann, cdan, sml, daml).", "schedulable", ge=0)
    peers: int = setting(2, "Number of peers (sml, daml).", ge=2, le=4)
    mutual_weight: float = setting(1.0, "Weight of the loss on peers' soft labels (sml, daml).", "schedulable", ge=0)
    coral_weight: float = setting(1.0, "Weight of the covariance loss (coral).", "schedulable", ge=0)
    teacher_weight: float = setting(1.0, "Weight of the loss on the teacher's labels (teacher).", "schedulable", ge=0)


class TrainingSettings(ModelSettings):
    """Training"""

    seed: int = setting(0, "Seeds weights, batches, dropout and --drop.", ge=0, lt=2**31)
    batch_size: int = setting(
        64, "Reviews in a batch. With adaptation half are the target's; teacher adds as many.", ge=1
    )
    epochs: int = setting(
        10, "Most passes over the source's training reviews. teacher then adds its own.", "raisable", ge=1
    )
    patience: int = setting(3, "End a stage after this many epochs without a gain on dev. 0: never.", "raisable", ge=0)
    max_steps: int | None = setting(None, "Stop after this many steps.", "raisable", ge=1)
    max_minutes: float | None = setting(None, "Stop after this many minutes of training.", "raisable", gt=0)
    dev_reviews: int | None = setting(None, "Score at most this many dev reviews. Default: all.", ge=1)
    select: Literal["dev", "target-dev"] = setting("dev", "What picks the best epoch. target-dev is an oracle.")
    optimizer: Literal["adam", "adagrad", "adadelta", "sgd"] = setting("adam", "The update rule.", "switchable")
    lr: float = setting(0.004, "Learning rate.", "schedulable", "switchable", gt=0)
    embedding_lr: float = setting(
        0.1, "Multiplies the word vectors' update. 0 freezes them.", "schedulable", "switchable", ge=0
    )
    backbone_lr: float = setting(0.0, "Multiplies a pretrained backbone's update. 0 freezes it.", "schedulable", ge=0)
    l2: float = setting(0.0, "L2 penalty: this times each weight is added to its gradient.", "switchable", ge=0)
    clip: float = setting(5.0, "Largest global gradient norm. 0: no clipping.", "switchable", ge=0)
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
        if not set(changes) <= set(switchable := self.having("switchable")):
            raise HdsaError(f"--switch takes NAME=VALUE, where NAME is one of {', '.join(switchable)}.")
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
    freeze: Strings = setting((), "Hold the variables that match one of these patterns still.", "switchable")
    checkpoint_every: int = setting(
        1000, "Steps between checkpoints. Each epoch ends with one too.", "incidental", ge=1
    )
    log_every: int = setting(100, "Steps between logged training metrics.", "incidental", ge=1)
    histograms_every: int = setting(0, "Steps between activation histograms. 0: none.", "incidental", ge=0)
    importance_every: int = setting(0, "Steps between importance summaries. 0: none.", "incidental", ge=0)

    @model_validator(mode="after")
    def _restores_from_something(self) -> Self:
        if not self.checkpoint and (self.restore_include or self.restore_exclude or self.name_map):
            raise ValueError("--restore-include, --restore-exclude and --name-map need --checkpoint")
        return self
