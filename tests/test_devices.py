"""The choices that follow the machine. Its GPUs and cores are stood in for."""

import json
import logging
from pathlib import Path

import pytest

import hdsa
from hdsa import devices
from hdsa.backend import tf
from hdsa.errors import HdsaError
from hdsa.scoring.scorer import Scorer
from hdsa.training.distributed.cluster import ALONE
from hdsa.training.distributed.replicas import fitting_shards
from tests.helpers import quick_train, trainer_for


@pytest.fixture
def cards(monkeypatch):
    """Sets the machine's GPUs, by compute capability."""

    def cards(*capabilities):
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        for listing in ("get_visible_devices", "list_physical_devices"):
            monkeypatch.setattr(tf.config, listing, lambda kind: capabilities)
        monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda gpu: {"compute_capability": gpu})

    return cards


@pytest.mark.parametrize(
    ("cores", "gpus", "settings", "shards"),
    [
        (1, 0, {}, 1),
        (2, 0, {}, 2),
        (64, 0, {}, 8),
        (64, 0, {"batch_size": 16}, 2),
        (64, 0, {"batch_size": 4}, 1),
        (64, 0, {"threads": 3}, 3),
        (2, 0, {"threads": 8}, 2),
        (64, 1, {}, 1),
        (64, 4, {}, 4),
    ],
)
def test_shards_follow_the_machine(monkeypatch, cards, cores, gpus, settings, shards):
    cards(*[(8, 0)] * gpus)
    monkeypatch.setattr(devices, "cpu_count", lambda: cores)
    assert fitting_shards(hdsa.Settings.parse(settings), ALONE, max(gpus, 1)) == shards


def test_a_run_records_its_hardware_and_keeps_its_shards_on_another_machine(tiny, monkeypatch, caplog):
    settings = tiny | {"max_sen_len": 2, "max_doc_len": 1, "batch_size": 24, "precision": "float32"}
    del settings["shards"]
    monkeypatch.setattr(devices, "cpu_count", lambda: 3)
    monkeypatch.setattr(logging.getLogger("hdsa"), "propagate", True)
    with caplog.at_level(logging.INFO, "hdsa"):
        hardware = quick_train("run", **settings, max_steps=1)["hardware"]
    assert hardware == json.loads(Path("run/run.json").read_text())["hardware"]
    assert (hardware["precision"], hardware["shards"]) == ("float32", 3) and "Using CPU: float32" in caplog.text
    monkeypatch.setattr(devices, "cpu_count", lambda: 1)
    assert quick_train("run", resume=True, **settings, max_steps=2)["hardware"]["shards"] == 3


def test_auto_precision_asks_every_card(cards):
    for capabilities, precision in {((8, 0), (9, 0)): "bfloat16", ((8, 6), (7, 5)): "float32"}.items():
        cards(*capabilities)
        assert hdsa.Settings.parse({}).product_type() == precision


def test_scoring_on_a_card_asks_xla_for_true_float32(tiny, cards):
    model = trainer_for(**tiny, encoder="bow").model
    cards((8, 0))
    try:
        Scorer(model, [0], 0)
        square = tf.function(lambda matrix: matrix @ matrix, jit_compile=True)
        assert "operand_precision={highest,highest}" in square.experimental_get_compiler_ir(tf.eye(2))()
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(True)


def test_a_card_is_unusable_if_it_is_neither_seen_nor_hidden(cards, monkeypatch):
    def plug_in(slot, vendor, kind):
        Path(slot).mkdir()
        Path(slot, "vendor").write_text(f"{vendor}\n")
        Path(slot, "class").write_text(f"{kind}\n")

    cards()
    monkeypatch.setattr(devices, "PCI_DEVICES", Path())
    plug_in("other graphics", "0x8086", "0x030000")
    plug_in("sound", "0x10de", "0x040300")
    assert not devices.has_unusable_card()
    plug_in("card", "0x10de", "0x030200")
    assert devices.has_unusable_card()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not devices.has_unusable_card()
    cards((8, 0))
    assert not devices.has_unusable_card()


def test_a_sweep_refuses_devices_that_are_not_there(cards, monkeypatch):
    Path("s.toml").write_text("seeds = [0]\n[base]\nencoder = 'bow'\n")
    cards()
    with pytest.raises(HdsaError, match=r"'0', but there is no such GPU.*`gpu` extra"):
        hdsa.sweep("s.toml", devices=["0"])
    cards((8, 0), (8, 0))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    with pytest.raises(HdsaError, match=r"'0'.*among 2, 5"):
        hdsa.sweep("s.toml", devices=["5", "0"])
    assert hdsa.sweep("s.toml", devices=["5", "2"], dry_run=True)
