"""Several devices, and several processes on loopback, train what one process does."""

import json
import multiprocessing
import signal
import socket
from pathlib import Path

import numpy as np
import pytest

import hdsa
from hdsa.backend import tf
from hdsa.errors import HdsaError
from hdsa.runs.folder import RunFolder
from tests.helpers import best, last_checkpoint, options, quick_train

PATIENCE = 600

# Runs each command in turn. What it writes, and each command's error, go to the file `log`.
PROGRAM = """
import os, signal, tests.helpers
from hdsa.backend import tf
from hdsa.cli import main
os.environ.update(environment)
os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
signal.signal(signal.SIGINT, signal.default_int_handler)
if devices > 1:
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * devices)
for command in commands[:-1]:
    main(command, standalone_mode=False)
main(commands[-1])
"""
# An encoder that compiles quickly, and a hook that acts otherwise on worker 1, which gets SIGNAL before step STEP.
PLUGIN = """
import os, signal, hdsa
from hdsa.backend import tf
from hdsa.models.encoders.base import Encoder, Encoding, look_up
class Sum(Encoder):
    def __init__(self, blueprint):
        self.word_embedding, self.width = blueprint.word_vectors(), blueprint.schema.emb_dim
    def __call__(self, batch, pass_):
        sentences = batch.words.sum(tf.gather(look_up(self.word_embedding, batch), batch.words.positions))
        return Encoding(batch.sentences.sum(tf.gather(sentences, batch.sentences.positions)) / 10)
class Odd(hdsa.Hook):
    def before_step(self, trainer):
        if trainer.cluster.index == 1:
            trainer.scalars["lr"] *= 3
            if str(trainer.progress.step + 1) == os.environ.get("STEP"):
                os.kill(os.getpid(), signal.Signals[os.environ["SIGNAL"]])
    def after_step(self, trainer, outputs):
        if trainer.cluster.index == trainer.cluster.size - 1 and trainer.progress.step == 8:
            trainer.stop("its clock")
ENCODERS, HOOKS = {"sum": Sum}, [Odd]
"""
# Word2vec on several threads ends otherwise each time.
OTHER_VECTORS = """
import hdsa.data.text.lexicon as lexicon
lexicon._standardised = lambda vectors: -vectors
"""


@pytest.fixture
def start():
    """Starts a process. None outlives the test."""
    context, started = multiprocessing.get_context("forkserver"), []
    context.set_forkserver_preload(["hdsa.training.preload"])

    def start(log, commands, environment=(), devices=1, before=""):
        names = {"log": log, "commands": commands, "environment": dict(environment), "devices": devices}
        started.append(context.Process(target=exec, args=(before + PROGRAM, names)))
        started[-1].start()
        return started[-1]

    yield start
    for process in started:
        process.kill()


def tf_configs():
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        chief, worker = ([f"127.0.0.1:{server.getsockname()[1]}"] for server in (one, other))
    cluster = {"chief": chief, "worker": worker}
    return [json.dumps({"cluster": cluster, "task": {"type": kind, "index": 0}}) for kind in cluster]


def two_workers(start, *runs, **environment):
    """Each has a cache of its own. The second is told a folder that it must not write."""
    return [
        start(
            f"{index}.log",
            [
                ["--resume", *options(run | {"cache_dir": f"cache{index}", "out": run["out"] + "-not" * index})]
                for run in runs
            ],
            environment | {"TF_CONFIG": config},
            before=OTHER_VECTORS * index,
        )
        for index, config in enumerate(tf_configs())
    ]


def ended(process, seconds=PATIENCE):
    process.join(seconds)
    return process.exitcode


def logs():
    return [Path(f"{index}.log").read_text() for index in range(2)]


def assert_close_runs(ours, theirs):
    for read in (best, last_checkpoint):
        for name, array in read(theirs).items():
            np.testing.assert_allclose(read(ours)[name], array, atol=1e-5, rtol=0, err_msg=name)
    ours, theirs = (RunFolder(run).read_result() for run in (ours, theirs))
    assert all(ours[name] == theirs[name] for name in ("steps", "best_epoch", "stopped_by"))
    assert ours["test"]["log_loss"] == pytest.approx(theirs["test"]["log_loss"], abs=1e-4)


@pytest.fixture(scope="module")
def adapting(tiny, tiny_target, tmp_path_factory):
    (plugin := tmp_path_factory.mktemp("plugin") / "odd.py").write_text(PLUGIN)
    model = {"target": tiny_target, "precision": "float32", "shards": 2, "plugin": plugin, "encoder": "sum"}
    model |= {"ngram_weight": 0.25, "ordinal_weight": 4}
    return tiny | model | {"batch_size": 4, "epochs": 2, "patience": 0, "teacher_every": 1}


@pytest.fixture(scope="module")
def one_process(adapting, tmp_path_factory):
    result = hdsa.train(out=tmp_path_factory.mktemp("runs") / "one", **adapting)
    assert (len(result["stages"]), result["stopped_by"]) == (2, "its clock")
    return result["run"]


def test_two_workers_train_as_one_process_does(start, adapting, one_process):
    whole_batches = adapting | {"method": "coral", "max_steps": 2, "dropout": 0, "optimizer": "sgd", "lr": 0.1}
    workers = two_workers(start, adapting | {"out": "two"}, whole_batches | {"out": "coral"})
    assert list(map(ended, workers)) == [0, 0], logs()
    assert_close_runs("two", one_process)
    assert RunFolder("two").read_result()["hardware"]["workers"] == 2 and not list(Path().glob("*-not"))
    assert_close_runs("coral", quick_train("one", **whole_batches)["run"])
    assert "Only 1 of the 2 devices" in logs()[0]


def test_two_logical_devices_train_as_one_does(start, tiny):
    # Without dropout, whose masks are others in the uncompiled run.
    settings = tiny | {"shards": 3, "precision": "float32", "dropout": 0, "optimizer": "sgd", "lr": 1, "max_steps": 2}
    settings |= {"max_sen_len": 4, "max_doc_len": 2, "embedding_lr": 1, "batch_size": 6}
    assert ended(start("log", [options(settings | {"out": "two"})], devices=2)) == 0, Path("log").read_text()
    assert RunFolder("two").read_result()["hardware"]["replicas"] == 2
    assert_close_runs("two", quick_train("one", **settings)["run"])


def test_workers_stop_together_and_the_same_command_resumes(start, adapting, one_process):
    settings = adapting | {"out": "run"}
    chief, worker = two_workers(start, settings, STEP="7", SIGNAL="SIGTERM")
    assert ended(chief) and ended(worker) and RunFolder("run").checkpoints()[-1] == RunFolder("run").checkpoint(7)
    assert all("--resume" in log and "Traceback" not in log for log in logs())

    chief, worker = two_workers(start, settings, STEP="8", SIGNAL="SIGKILL")
    assert ended(worker) == -signal.SIGKILL and ended(chief, 60) == 1
    assert "Error: Another worker has stopped" in logs()[0] and "Traceback" not in logs()[0]

    assert list(map(ended, two_workers(start, settings))) == [0, 0], logs()
    assert RunFolder("run").read_result()["resumed_from_step"] == 7  # in the second stage
    assert_close_runs("run", one_process)


def test_workers_that_differ_are_refused(start, tiny):
    commands = [options(tiny | {"out": "run", "seed": seed}) for seed in (0, 1)]
    workers = [start(f"{n}.log", [commands[n]], {"TF_CONFIG": config}) for n, config in enumerate(tf_configs())]
    assert list(map(ended, workers)) == [1, 1] and not Path("run").exists()
    assert all("differ in: seed (0, then 1)" in log for log in logs())


def test_the_chiefs_refusal_reaches_the_others(start, tiny):
    Path("run").touch()
    assert list(map(ended, two_workers(start, tiny | {"out": "run"}))) == [1, 1]
    assert "Worker 0 has stopped: run already exists" in logs()[1]


def test_a_worker_whose_port_is_taken_or_whose_chief_never_comes(start, tiny):
    config, impatient = tf_configs()[1], "import hdsa.training.distributed.joining as joining; joining.JOIN_MINUTES = 0"
    chief, own = (addresses[0] for addresses in json.loads(config)["cluster"].values())
    with socket.create_server(("127.0.0.1", int(own.partition(":")[2]))):
        assert ended(start("0.log", [options(tiny)], {"TF_CONFIG": config})) == 1
    assert ended(start("1.log", [options(tiny)], {"TF_CONFIG": config}, before=impatient)) == 1
    assert f"Error: Cannot listen at {own}" in logs()[0] and f"Error: No worker answered at {chief}" in logs()[1]


def test_a_process_that_has_computed_cannot_join(tiny, monkeypatch):
    tf.ones(1)
    monkeypatch.setenv("TF_CONFIG", tf_configs()[0])
    with pytest.raises(HdsaError, match="has used TensorFlow already"):
        hdsa.train(**tiny)


def config(index=0, **cluster):
    return json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("{'cluster'", "not JSON"),
        ("[]", 'needs a "cluster"'),
        (config(worker=["127.0.0.1:1"], ps=["127.0.0.1:2"]), 'the job "ps"'),
        (config(worker=["127.0.0.1", "127.0.0.1:2"]), "host:port"),
        (config(worker=["127.0.0.1:1", "127.0.0.1:1"]), "twice"),
        (config(2, worker=["127.0.0.1:1", "127.0.0.1:2"]), "not in its cluster"),
    ],
)
def test_a_bad_tf_config_is_refused(tiny, monkeypatch, text, fault):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(HdsaError, match=f"TF_CONFIG.*{fault}.*Unset it"):
        hdsa.train(**tiny)
    assert not list(Path().iterdir())


def test_a_lone_worker_starts_no_server(tiny, monkeypatch):
    monkeypatch.setattr("hdsa.training.distributed.joining._join", None)
    monkeypatch.setenv("TF_CONFIG", config(worker=["127.0.0.1:1"]))
    quick_train("one", **tiny, max_steps=1, max_sen_len=2, max_doc_len=1)
    monkeypatch.setenv("TF_CONFIG", tf_configs()[1])
    assert hdsa.train(out="one", resume=True, alone=True)["hardware"]["workers"] == 1
