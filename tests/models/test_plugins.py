"""The example plugins, and the check that their authors can run."""

import re
import runpy
from typing import Literal

import pytest

from hdsa.cli.options import value_name
from hdsa.errors import HdsaError
from hdsa.plugin import Declared, Encoder, Encoding, Naive, check, look_up, setting, tf, variable
from tests.helpers import PLUGIN, ROOT, uncompiled


def part_of(name):
    plugin = runpy.run_path(str(PLUGIN.with_name(name)))
    (part,) = (plugin.get("METHODS") or plugin["ENCODERS"]).values()
    return part


@pytest.mark.parametrize("name", ["mmd.py", "convolution.py", "pseudo_labels.py"])
def test_each_example_keeps_the_contract(name):
    check(part_of(name), **({} if name == "convolution.py" else {"encoder": "bow"}))


class MixesLanes(Encoder):
    def __init__(self, blueprint):
        super().__init__(blueprint)
        self.word_embedding, self.width = blueprint.word_vectors(), blueprint.schema.emb_dim

    def __call__(self, batch, pass_):
        lanes = tf.cumsum(tf.gather(look_up(self.word_embedding, batch), batch.words.positions))
        return Encoding(batch.sentences.padded(batch.words.sum(lanes)).mean())


class ClaimsToAddUp(part_of("mmd.py")):
    additive = True


class LeavesAVariableOut(Naive):
    def __init__(self, blueprint):
        super().__init__(blueprint)
        self.spare = variable([1.0])


@pytest.mark.parametrize(
    ("part", "fault"),
    [(MixesLanes, "its neighbours"), (ClaimsToAddUp, "do not add up"), (LeavesAVariableOut, "not depend on spare")],
)
def test_the_check_names_the_fault(part, fault):
    with uncompiled(), pytest.raises(HdsaError, match=fault):
        check(part, **({} if part is MixesLanes else {"encoder": "bow"}))


def test_the_default_method_is_named_only_in_its_folder_and_the_registry():
    files = [file for file in (ROOT / "hdsa").rglob("*.py") if re.search("(?i)teacher", file.read_text("utf-8"))]
    assert {file.parent.name if file.parent.name == "teacher" else file.name for file in files} == {
        "teacher",
        "registry.py",
    }


def test_a_setting_may_be_declared_through_a_type_statement():
    type Widths = tuple[int, ...]
    type Pooling = Literal["mean", "max"]

    class Mine(Declared):
        widths: Widths = setting((3,), "Widths.")
        pooling: Pooling | None = setting(None, "Pooling.")

    assert Mine.is_list("widths") and value_name(Mine, "pooling") == "mean|max"
