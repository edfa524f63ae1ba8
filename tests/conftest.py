import gc
import os

import pytest
from hypothesis import settings

from hdsa.data.corpus.demo import write_demo
from tests.backbones import backbone  # noqa: F401
from tests.helpers import CLEAN, TINY, lines_of, quick_train, write_corpus

# Most tests take a few steps, so compiling is what they wait for.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"
gc.set_threshold(100_000)  # tracing makes many objects that last

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_an_empty_folder_and_offline(tmp_path, monkeypatch):
    gc.freeze()  # each training ends with a collection, which need not walk what earlier tests left
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HDSA_MIRROR", "http://127.0.0.1:9")
    monkeypatch.delenv("HDSA_STORAGE", raising=False)


@pytest.fixture(scope="session")
def cache_dir(tmp_path_factory):
    return str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, cache_dir):
    """Settings for a very small model on the twelve reviews of clean.ss."""
    corpus = write_corpus(tmp_path_factory.mktemp("corpora") / "tiny", lines_of(CLEAN))
    return TINY | {"dataset": str(corpus), "cache_dir": cache_dir}


@pytest.fixture(scope="session")
def tiny_target(tmp_path_factory):
    lines = [line.replace("the ", "this ").replace("good", "fine") for line in lines_of(CLEAN)]
    return str(write_corpus(tmp_path_factory.mktemp("corpora") / "other", lines))


@pytest.fixture(scope="session")
def demo_lines(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_demo("demo", folder)
    return lines_of(folder / "train.ss")


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, tiny):
    run = tmp_path_factory.mktemp("runs") / "tiny"
    quick_train(run, **tiny, lr=0.05, encoder="nscupa")
    return run
