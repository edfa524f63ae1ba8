import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from hdsa.cli.reference import settings_page
from hdsa.config import read_toml
from hdsa.registry import Registry
from hdsa.runs.name_map import NameMap
from hdsa.studies.spec import Spec
from tests.helpers import ROOT, uncompiled


def blocks(language, page="README.md"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_readmes_commands(monkeypatch):
    monkeypatch.delenv("XLA_FLAGS")  # compiled as for users
    Path("run.py").symlink_to(ROOT / "run.py")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", blocks("sh")[1]], capture_output=True, text=True, env=os.environ | path)
    assert done.returncode == 0, done.stderr
    assert "demo (synthetic) to demo-shifted (synthetic)" in done.stdout and '"expected_rating"' in done.stdout
    assert Path("served/saved_model.pb").exists()


def test_the_readmes_python():
    names = {}
    exec(blocks("python")[0], names)
    assert names["result"]["test"]["accuracy"] > 0.6
    assert "(synthetic)" in Path("why.html").read_text(encoding="utf-8")


def test_the_plugin_pages_example():
    names = {}
    for block in blocks("python", "docs/plugins.md")[:2]:
        with uncompiled():
            exec(block, names)
    assert names["METHODS"] == {"entropy": names["Entropy"]}


def test_the_settings_page_is_current():
    assert (ROOT / "docs" / "settings.md").read_text(encoding="utf-8").strip() == settings_page()


@pytest.mark.parametrize("file", sorted((ROOT / "experiments").glob("*.toml")), ids=lambda file: file.name)
def test_recipes_hold_valid_settings(file, monkeypatch):
    monkeypatch.chdir(ROOT)
    if "variables" in read_toml(file):
        runs = [NameMap.read(file).settings | {"target": "elc"}]
    else:
        runs = Spec.read(file).runs().values() if "seeds" in read_toml(file) else [read_toml(file) | {"target": "elc"}]
    assert [Registry().resolve(settings) for settings in runs]
