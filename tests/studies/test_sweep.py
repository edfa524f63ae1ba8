import json
import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from filelock import FileLock

import hdsa
from hdsa.errors import HdsaError
from hdsa.runs.folder import RunFolder
from tests.helpers import CLEAN, command, lines_of, write_corpus

POSTGRES = os.environ.get("HDSA_TEST_POSTGRES")
# Holds the first run that passes its first epoch, and says which process that is.
HOLD = """
import os, pathlib, time, hdsa
class Hold(hdsa.Hook):
    def before_step(self, trainer):
        if trainer.progress.step == 3 and not pathlib.Path("held").exists():
            os.mkdir("held")
            pathlib.Path("held", f"{os.getpid()} {trainer.folder.path.name}").touch()
            while not pathlib.Path("go").exists():
                time.sleep(0.05)
    def end(self, trainer):
        with open("ended", "a") as file:
            file.write(trainer.folder.path.name + "\\n")
HOOKS = [Hold]
"""


def sweep_file(tiny, head="", tail="", **base):
    settings = tiny | {"encoder": "bow", "epochs": 2} | base
    Path("s.toml").write_text(
        f"{head}\n[base]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items()) + tail
    )
    return "s.toml"


@contextmanager
def started(*args, **how):
    with subprocess.Popen(*args, **how) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def held():
    for _ in range(1200):
        if found := list(Path("held").glob("*")):
            process, run = found[0].name.split()
            return int(process), run
        time.sleep(0.1)
    raise AssertionError("no run was held")


@pytest.mark.parametrize("storage", ["local", "postgres"])
def test_a_killed_workers_run_is_taken_up_and_each_draw_is_done_once(tiny, storage):
    if storage == "postgres" and not POSTGRES:
        pytest.skip("HDSA_TEST_POSTGRES names no server")
    Path("hold.py").write_text(HOLD)
    file = sweep_file(tiny, "trials = 2", "[search]\nlr = {low = 0.1, high = 0.2}", plugin="hold.py")
    start = command("sweep", file, "--out", "runs", *(["--storage", POSTGRES] * (storage == "postgres")))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(start, **pipes) as first:
        _, cut_off = held()
        second = subprocess.Popen(start, **pipes)
        first.kill()
    output = second.communicate(timeout=200)[0]
    assert second.returncode == 0, output
    assert sorted(Path("ended").read_text().split()) == ["trial=0,seed=0", "trial=1,seed=0"]
    assert json.loads(Path("runs", cut_off, "result.json").read_text())["resumed_from_step"] == 2
    if storage == "postgres":
        password = POSTGRES.split(":")[2].split("@")[0]
        assert password not in output and not Path("runs/study.db").exists()
        assert not any(password.encode() in file.read_bytes() for file in Path("runs").rglob("*") if file.is_file())


@pytest.mark.parametrize("tail", ["[grid]\nlr = [0.1, 0.2]", "[search]\nlr = {low = 0.1, high = 0.2}"])
def test_a_paused_sweep_keeps_its_run_while_a_second_command_does_the_rest(tiny, tail):
    Path("hold.py").write_text(HOLD)
    start = command("sweep", sweep_file(tiny, "trials = 2", tail, plugin="hold.py"))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with started(start, **pipes) as first:
        _, paused = held()
        with FileLock("checkpoints/s/sweep.lock"):  # paused in its turn at the storage, it would hold up the other
            os.killpg(first.pid, signal.SIGSTOP)
        with started(start, **pipes) as second:
            assert any(re.match(r"Waiting for (lr=0.1|trial=0)", line) for line in second.stderr)
            assert len(Path("ended").read_text().split()) == 1
            Path("go").touch()
            os.killpg(first.pid, signal.SIGCONT)
            outputs = [each.communicate(timeout=200)[0] for each in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0)
    assert outputs[0] == outputs[1] and outputs[0].count(": done") == 2
    assert len(Path("ended").read_text().split()) == 2
    assert json.loads(Path("checkpoints/s", paused, "result.json").read_text())["resumed_from_step"] == 0


def test_a_killed_run_resumes_a_failed_one_is_reported_and_nothing_is_mixed(tiny):
    Path("hold.py").write_text(HOLD)
    corpus = write_corpus(Path("c"), lines_of(CLEAN))
    file = sweep_file(tiny | {"dataset": "c"}, tail='[grid]\nfreeze = ["classifier", "typo"]', plugin="hold.py")
    with subprocess.Popen(command("sweep", file, "--workers", 2), stdout=subprocess.PIPE, text=True) as process:
        os.kill(held()[0], signal.SIGKILL)
        done, failed = process.communicate(timeout=200)[0].splitlines()
    assert (process.returncode, done) == (1, "freeze=classifier,seed=0: done")
    assert "failed: --freeze typo matches no variable" in failed
    assert list(hdsa.sweep(file, dry_run=True).values()) == ["done", "to do"]
    with pytest.raises(HdsaError, match=r"other settings.*lr"):
        hdsa.sweep(file, lr=0.5)
    write_corpus(corpus, lines_of(CLEAN)[:9])
    Path("hold.py").write_text(HOLD + "# changed")
    with pytest.raises(HdsaError, match=r"plugins\.hold\.py.*data\.source\.checksums\.train"):
        hdsa.sweep(file)


def test_a_search_prunes_and_draws_no_more_than_its_trials(tiny):
    # The fourth draw is made poor, and slow enough to be caught.
    Path("poor.py").write_text(
        "import time, hdsa\nclass Poor(hdsa.Hook):\n    def before_step(self, trainer):\n"
        "        if 'trial=3' in trainer.folder.path.name:\n            trainer.scalars['lr'] = 0\n"
        "            time.sleep(trainer.progress.step > 4 and 2)\nHOOKS = [Poor]"
    )
    search = '[search]\nlr = {low = 0.03, high = 0.1, log = true}\nclip = {low = 1, high = 5}\noptimizer = ["adam"]'
    file = sweep_file(tiny, "trials = 4", search, plugin="poor.py", epochs=4, patience=0)
    states = hdsa.sweep(file)
    assert [state.split()[0] for state in states.values()] == ["done,"] * 3 + ["pruned"]
    rates = {RunFolder(run).read_manifest()["settings"]["lr"] for run in Path("checkpoints/s").glob("trial=*")}
    assert len(rates) == 4 and all(0.03 <= rate <= 0.1 for rate in rates)
    assert hdsa.sweep(file) == states
    Path("checkpoints/s/study.db").unlink()
    with pytest.raises(HdsaError, match="does not know"):
        hdsa.sweep(file)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = [1]", "seed: Extra inputs"),
        ("[grid]\nlearning-rate = [1]", "no setting --learning-rate"),
        ("[grid]\nlr = [0.1, -1]", "--lr -1"),
        ('[grid]\nmethod = ["naive", "dann"]', "--target"),
        ('[grid]\npair = [["demo", "nowhere"]]', "no file or folder nowhere"),
        ("[base]\nlr = 1\n[grid]\nlr = [1]", "set twice"),
        ("[search]\ndropout = {low = 0.0, high = 1.5}", "--dropout 1.5"),
        ("[search]\nhidden-size = {low = 10, high = 20}", "--hidden-size 11"),
        ('[base]\nembeddings = "missing.txt"', "no such file"),
        ('objective = "test"', "objective: it must be one of accuracy"),
        ('objective = "roc_auc"', "these labels have no roc_auc"),
    ],
)
def test_the_whole_file_is_checked_first(text, message):
    Path("s.toml").write_text(text)
    with pytest.raises(HdsaError, match=message):
        hdsa.sweep("s.toml")
    assert not Path("checkpoints").exists()


@pytest.mark.parametrize(
    "url", ["postgresql://me:s3cret@127.0.0.1:9/db", "postgresql://me:a@s3cret@127.0.0.1/db", "s3cret"]
)
def test_storage_errors_hold_no_password(tiny, url):
    with pytest.raises(HdsaError) as caught:
        hdsa.sweep(sweep_file(tiny), storage=url)
    assert "s3cret" not in str(caught.value)
