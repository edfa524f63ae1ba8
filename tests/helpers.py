import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import hdsa
from hdsa.backend import tf
from hdsa.models import ngrams
from hdsa.runs.donor import Donor
from hdsa.runs.folder import RunFolder, load_arrays
from hdsa.training.plan import Plan
from hdsa.training.train import open_sources, prepared_anew
from hdsa.training.trainer import Trainer

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "cases"
CLEAN = CASES / "reviews" / "clean.ss"
PLUGIN = ROOT / "experiments" / "plugins" / "entropy.py"
TINY = {"hidden_size": 8, "emb_dim": 6, "id_dim": 4, "batch_size": 8, "min_count": 1, "shards": 1, "word2vec_epochs": 2}
# The plain model compiles sooner. With a constant rate, raising a limit changes no earlier step.
TINY |= {"ngram_weight": 0, "ordinal_weight": 0, "schedule": "lr=constant"}

# A full table makes each checkpoint of `bow` 100 MB. A process that shares such a run must import this module too.
FULL_BUCKETS, ngrams.BIGRAM_BUCKETS = ngrams.BIGRAM_BUCKETS, 2**11


def lines_of(path):
    return Path(path).read_text(encoding="utf-8").splitlines(keepends=True)


def write_corpus(folder, train, dev=None, test=None):
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in {"train": train, "dev": dev or train, "test": test or train}.items():
        (folder / f"{name}.ss").write_text("".join(lines), encoding="utf-8")
    return folder


def rated(lines, change):
    """The same .ss lines with `change(rating)` for each rating."""
    rows = [line.split("\t\t") for line in lines]
    return ["\t\t".join([*row[:2], str(change(int(row[2]))), row[3]]) for row in rows]


@contextmanager
def uncompiled():
    """For a step or two, compiling takes far longer than running."""
    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(False)


def quick_train(out, **settings):
    with uncompiled():
        return hdsa.train(out=out, **{"max_steps": 2} | settings)


def trainer_for(**settings):
    plan = Plan.of(settings)
    donor = Donor(plan.settings) if plan.settings.checkpoint else None
    trainer = Trainer(plan.settings, prepared_anew(plan, open_sources(plan), donor).load(), plan.registry, None)
    trainer.start()
    return trainer


def best(run):
    return RunFolder(run).read_best()


def last_checkpoint(run):
    arrays = load_arrays(RunFolder(run).checkpoints()[-1])
    del arrays["state"]
    return arrays


def assert_same_arrays(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_array_equal(ours[name], theirs[name], name)


def probabilities(rows):
    return np.array([row["probabilities"] for row in rows])


def options(settings):
    listed = {name: value if isinstance(value, list) else [value] for name, value in settings.items()}
    return [f"--{name}={value}" for name, values in listed.items() for value in values]


def command(*args):
    return [sys.executable, str(ROOT / "run.py"), *map(str, args)]


def run(*args, env=(), **how):
    return subprocess.run(command(*args), capture_output=True, text=True, env=os.environ | dict(env), **how)
