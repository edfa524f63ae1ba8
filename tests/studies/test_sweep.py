import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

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
            time.sleep(300)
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


def held():
    for _ in range(1200):
        if found := list(Path("held").glob("*")):
            process, run = found[0].name.split()
            return int(process), run
        time.sleep(0.1)
    raise AssertionError("no run was held")


@pytest.mark.parametrize("storage", ["local", "postgres"])
def test_a_killed_workers_run_is_taken_up_and_each_point_is_done_once(tiny, storage):
    if storage == "postgres" and not POSTGRES:
        pytest.skip("HDSA_TEST_POSTGRES names no server")
    Path("hold.py").write_text(HOLD)
    file = sweep_file(tiny, tail="[grid]\nlr = [0.1, 0.2, 0.3]", plugin="hold.py")
    start = command(
        "sweep", file, "--out", "runs", "--heartbeat", 1, *(["--storage", POSTGRES] * (storage == "postgres"))
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(start, **pipes) as first:
        _, cut_off = held()
        second = subprocess.Popen(start, **pipes)
        first.kill()
    output = second.communicate(timeout=200)[0]
    assert second.returncode == 0, output
    assert sorted(Path("ended").read_text().split()) == [f"lr={lr},seed=0" for lr in (0.1, 0.2, 0.3)]
    assert json.loads(Path("runs", cut_off, "result.json").read_text())["resumed_from_step"] == 2
    if storage == "postgres":
        password = POSTGRES.split(":")[2].split("@")[0]
        assert password not in output and not Path("runs/study.db").exists()
        assert not any(password.encode() in file.read_bytes() for file in Path("runs").rglob("*") if file.is_file())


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
        ('objective = "test"', "objective"),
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
