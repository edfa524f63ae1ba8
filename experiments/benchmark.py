"""Times hdsa through the command line and the Python API. Run it on an idle Linux machine.

    python experiments/benchmark.py --data-dir DIR [peer] [models] [commands] [sweep] [streams] [scale] [workers]

DIR holds `clothing` (short reviews), `movies` (long ones) and `restaurants` as train, dev and test `.ss.gz` files, and
raw reviews in `raw/yelp.csv`. Larger inputs are made by repeating these. `peer` needs `pip install ".[benchmark]"`.
"""

import argparse
import csv
import gzip
import json
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import hdsa

HERE = Path(__file__).parent
PEERS_MODEL = "--hidden-size=200 --emb-dim=200 --ngram-weight=0 --ordinal-weight=0 --batch-size=100 --embedding-lr=0"
# Prints the reviews a second of steps 6 to 45, and leaves before anything is scored.
TIMED_WORKER = """
import json, sys, hdsa
class Clock(hdsa.Hook):
    def after_step(self, trainer, outputs):
        now = trainer.progress
        if now.step == 5:
            self.documents, self.seconds = now.documents, now.seconds
        if now.step == 45:
            print((now.documents - self.documents) / (now.seconds - self.seconds))
            trainer.cluster.wait()
            sys.exit()
hdsa.train(hooks=[Clock()], **json.loads(sys.argv[1]))
"""


class Process(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def process(*command: object) -> Process:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        child = subprocess.Popen([sys.executable, *map(str, command)], stdout=output, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if status:
            sys.exit(errors.read())
        return Process(seconds, usage.ru_maxrss / 1024, output.read(1_000_000))


def seconds_of(function: Any, *args: Any, **options: Any) -> float:
    started = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - started


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def show(name: str, text: str) -> None:
    print(f"{name:52} {text}", flush=True)


class Benchmark:
    def __init__(self, data: Path, work: Path, cache: Path, corpora: list[str]) -> None:
        self.data, self.work, self.cache, self.corpora = data, work, cache, corpora
        self.places = {"data_dir": str(data), "cache_dir": str(cache)}

    def cli(self, *args: object) -> Process:
        return process(HERE.parent / "run.py", *args)

    def fresh(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.work)) / "out"

    def train(self, dataset: object, *args: object) -> tuple[dict[str, Any], Process]:
        places = [f"--{name}={value}" for name, value in self.places.items()]
        done = self.cli("--dataset", dataset, "--out", self.fresh(), "--json", *places, *args)
        return json.loads(done.output), done

    def repeated(self, corpus: str, count: int) -> Path:
        with gzip.open(self.data / corpus / "train.ss.gz", "rb") as lines, (path := self.fresh()).open("wb") as file:
            file.writelines(islice(cycle(lines), count))
        return path.rename(path.with_name("train.ss"))

    def raw_rows(self) -> list[dict[str, str]]:
        with (self.data / "raw" / "yelp.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def raw(self, count: int) -> Path:
        with (path := self.fresh().with_suffix(".csv")).open("w", newline="", encoding="utf-8") as file:
            rows = ([row["stars"], f"{row['text']} {n}"] for n, row in enumerate(islice(cycle(self.raw_rows()), count)))
            csv.writer(file).writerow(["stars", "text"])
            csv.writer(file).writerows(rows)
        return path

    def peer(self) -> None:
        """Default-length runs beside the PyTorch peer, on the peer's work: its sizes, batches and frozen embeddings."""
        for corpus in self.corpora:
            peer = json.loads(process(HERE / "torch_nscla.py", self.data / corpus / "train.ss.gz").output)
            run = self.train(corpus, *PEERS_MODEL.split(), "--word2vec-epochs=1")[0]
            ours, theirs = run["train_docs_per_s"], peer["train_docs_per_s"]
            show(f"{corpus}: train", f"{ours:.0f}/s, peer {theirs}/s, {ours / theirs:.2f}x, {run['epochs']} epochs")
            done = self.cli(
                "predict", run["run"], self.repeated(corpus, 100_000), f"--precision={run['hardware']['precision']}"
            )
            ours, theirs = 100_000 / done.seconds, peer["predict_docs_per_s"]
            show(f"{corpus}: predict 100,000", f"{ours:.0f}/s, peer {theirs}/s, {ours / theirs:.2f}x")

    def models(self) -> None:
        """A training step's time for each review and encoder pass, against nscla's. The two take turns."""
        from hdsa.registry import ENCODERS, METHODS
        from hdsa.training.plan import Plan
        from hdsa.training.train import open_sources, prepared_anew
        from hdsa.training.trainer import Trainer

        def stepper(**settings: str) -> Any:
            plan = Plan.of(
                self.places | {"dataset": "restaurants", "target": "restaurants", "method": "naive"} | settings
            )
            data = prepared_anew(plan, open_sources(plan)).load()
            trainer, scalars = Trainer(plan.settings, data, plan.registry, None), plan.settings.model_dump()
            trainer.start()
            return lambda n: seconds_of(trainer.training_step, trainer.batches[n], scalars, n)

        base, passes = stepper(), {"huapa": 2, "sml": 2, "daml": 2}
        encoders = [("encoder", name) for name in ENCODERS if name not in ("nscla", "pretrained")]
        for kind, name in [
            *encoders,
            *(("method", name) for name in METHODS if name not in ("naive", "teacher", "distill")),
        ]:
            step = stepper(**{kind: name})
            ratio = median(step(n) / base(n) for n in range(40)) / passes.get(name, 1)
            show(f"{kind} {name}", f"{ratio:.2f}x nscla for each of {passes.get(name, 1)} passes")

    def commands(self) -> None:
        show("--help", f"{self.cli('--help').seconds:.2f} s")
        raw, few = self.raw(50_000), self.raw(100)
        cold = self.cli("prepare", "--dataset", self.data / "clothing", "--cache-dir", self.fresh())
        warm = seconds_of(hdsa.prepare, self.data / "clothing", cache_dir=self.fresh())
        show("prepare clothing, cold cache", f"command {cold.seconds:.1f} s, API {warm:.1f} s")
        done, inside = (
            self.cli("import", raw, "--out", self.fresh()),
            seconds_of(hdsa.import_reviews, raw, self.fresh()),
        )
        show("import 50,000 raw reviews", f"command {50_000 / done.seconds:.0f}/s, API {50_000 / inside:.0f}/s")
        hdsa.prepare("restaurants", **self.places)
        run, clock = self.fresh(), HookClock()
        hdsa.train("restaurants", out=run, epochs=1, hooks=[clock], **self.places)
        show("first step on a cached corpus", f"{clock.first_step:.1f} s after TensorFlow's import")
        show("default hooks", f"{clock.share:.1%} of training time")
        model, page, test = hdsa.load(run), self.fresh().with_suffix(".html"), self.data / "restaurants" / "test.ss.gz"
        texts = [row["text"] for row in self.raw_rows()]
        jobs = {
            "evaluate 8,671 reviews": (["evaluate", run, test], lambda: model.evaluate(test)),
            "predict 50,000 raw reviews": (["predict", run, raw], lambda: list(model.predict_file(raw))),
            "predict 1 review": (["predict", run, self.raw(1)], lambda: model.predict(texts[:1])),
            "explain 100 reviews": (["explain", run, few, "--out", page], lambda: model.explain(texts[:100], page)),
            "export": (["export", run, self.fresh()], lambda: model.export(self.fresh())),
        }
        for name, (command, call) in jobs.items():
            show(name, f"command {self.cli(*command).seconds:.1f} s, first API call {seconds_of(call):.1f} s")
        each = sorted(seconds_of(model.predict, [text]) * 1000 for text in texts[:300])
        show("one raw review, model loaded", f"median {each[150]:.1f} ms, 90th percentile {each[270]:.1f} ms")

    def sweep(self) -> None:
        file, out, sizes = self.fresh().with_suffix(".toml"), self.fresh(), []
        file.write_text(f"seeds = {list(range(30))}\n[base]\nencoder = 'bow'\nepochs = 1\ncache-dir = '{self.cache}'\n")
        started = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, HERE.parent / "run.py", "sweep", file, "--out", out],
            stderr=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        while child.poll() is None:
            finished = len(list(out.glob("*/result.json")))
            sizes.append((finished, int(Path(f"/proc/{child.pid}/statm").read_text().split()[1]) / 256))
            time.sleep(0.5)
        own = sum(json.loads(result.read_text())["seconds"] for result in out.glob("*/result.json"))
        early, late = (max(size for finished, size in sizes if finished <= count) for count in (3, 30))
        show(
            "sweep of 30 runs", f"{(time.perf_counter() - started - own) / 30:.2f} s a run on top of the runs' own time"
        )
        show("its memory", f"{early:.0f} MB after 3 runs, {late:.0f} MB after 30")

    def scale(self) -> None:
        """One epoch on a corpus, and on ten times that corpus."""
        for times in (1, 10):
            corpus = self.repeated("restaurants", 62_522 * times).parent
            for split in ("dev", "test"):
                shutil.copy(self.data / "restaurants" / f"{split}.ss.gz", corpus)
            result, done = self.train(corpus, "--epochs=1")
            epoch = 62_522 * times / result["train_docs_per_s"]
            show(
                f"{times}x restaurants, cold cache",
                f"epoch {epoch:.0f} s of {done.seconds:.0f} s, {done.megabytes:.0f} MB",
            )

    def workers(self) -> None:
        """Fine-tuning by one worker and by two, each on a core of its own. Steps that compile are left out."""
        options = {"dataset": self.corpora[-1], "encoder": "pretrained"}
        cores, speeds = sorted(os.sched_getaffinity(0)), []
        for count in (1, 2):
            addresses, out, children = [free_address() for _ in range(count)], self.fresh(), []
            for index in range(count):
                config = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
                settings = json.dumps(self.places | options | {"out": str(out)})
                command = ["taskset", "-c", str(cores[index]), sys.executable, "-c", TIMED_WORKER, settings]
                environment = os.environ | {"TF_CONFIG": json.dumps(config)}
                children.append(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE))
            outputs = [child.communicate()[0] for child in children]
            if any(child.returncode for child in children):
                sys.exit("A worker failed.")
            speeds.append(float(outputs[0]))
            show(f"fine-tuning, {count} x 1 core", f"{speeds[-1]:.1f} reviews/s, {speeds[-1] / speeds[0]:.2f}x")

    def streams(self) -> None:
        """Commands that stream, on an input and on ten times that input."""
        run = self.train("clothing", "--max-steps=1")[0]["run"]
        for count in (15_000, 150_000):
            raw = self.raw(count)
            for command in (["import", raw, "--out", self.fresh()], ["predict", run, raw]):
                done = self.cli(*command)
                show(f"{command[0]} {count:,} raw reviews", f"{done.seconds:.1f} s, {done.megabytes:.0f} MB")


class HookClock(hdsa.Hook):
    """Times the first step, and every other hook."""

    def __init__(self) -> None:
        self.started, self.first_step, self.spent, self.share = time.perf_counter(), 0.0, 0.0, 0.0

    def begin(self, trainer: Any) -> None:
        def timed(call: Any) -> Any:
            def wrapper(*args: Any) -> None:
                self.spent += seconds_of(call, *args)

            return wrapper

        for hook in trainer.hooks:
            for name in ("before_step", "after_step", "after_epoch"):
                setattr(hook, name, timed(getattr(hook, name)))

    def after_step(self, trainer: Any, outputs: Any) -> None:
        self.first_step = self.first_step or time.perf_counter() - self.started

    def end(self, trainer: Any) -> None:
        self.share = self.spent / trainer.progress.seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "parts", nargs="*", default=["peer", "models", "commands", "sweep", "streams", "scale", "workers"]
    )
    parser.add_argument("--data-dir", type=Path, default="data")
    parser.add_argument("--cache-dir", type=Path, default="data/cache")
    parser.add_argument(
        "--corpora",
        nargs="+",
        default=["clothing", "movies", "restaurants"],
        help="for `peer`; `workers` takes the last",
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        benchmark = Benchmark(args.data_dir.absolute(), Path(work), args.cache_dir.absolute(), args.corpora)
        for part in args.parts:
            # Apart, since a command's peak memory counts that of the process that started it.
            (child := multiprocessing.Process(target=getattr(benchmark, part))).start()
            child.join()
            if child.exitcode:
                sys.exit(child.exitcode)
