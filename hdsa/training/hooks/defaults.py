"""Which hooks a run has, and in what order."""

from collections.abc import Sequence

from hdsa.hook import Hook
from hdsa.training.hooks.agreeing import Agree
from hdsa.training.hooks.journal import Journal
from hdsa.training.hooks.saving import Save
from hdsa.training.hooks.steering import AverageWeights, Schedule, Switch
from hdsa.training.hooks.stopping import EarlyStopping, StopAtLimit, StopIfNotFinite
from hdsa.training.hooks.summaries import Histograms, Importance
from hdsa.training.trainer import Trainer


def all_hooks(trainer: Trainer, added: Sequence[Hook]) -> list[Hook]:
    settings, journal = trainer.settings, Journal()
    hooks: list[Hook | None] = [
        StopIfNotFinite(),
        Schedule(),
        Switch(trainer),
        StopAtLimit(),
        EarlyStopping(),
        *added,
        Agree() if trainer.cluster.size > 1 else None,
        AverageWeights() if settings.average else None,
        journal,
        Histograms(journal) if settings.histograms_every else None,
        Importance(journal) if settings.importance_every else None,
        Save(),
    ]
    return [hook for hook in hooks if hook]
