"""A checkpoint of the DAML authors' code restores whole, and gives their logits, loss and gradients."""

import json
from pathlib import Path

import numpy as np
import pytest

from hdsa.backend import tf
from hdsa.config import read_toml
from hdsa.models.module import Pass
from hdsa.runs.donor import Donor
from hdsa.runs.restore import restore
from tests.helpers import CASES, CLEAN, ROOT, lines_of, trainer_for, write_corpus

CASE = CASES / "daml"
EXPECTED = json.loads((CASE / "expected.json").read_text())
SIX = 6  # reviews of each domain


def test_logits_loss_and_every_gradient(cache_dir):
    source, target = write_corpus(Path("s"), lines_of(CLEAN)[:SIX]), write_corpus(Path("t"), lines_of(CLEAN)[SIX:])
    files = {"checkpoint": CASE / "model.ckpt", "name_map": ROOT / "experiments" / "daml_names.toml"}
    files |= {"dataset": source, "target": target, "embeddings": CASE / "vectors.txt", "cache_dir": cache_dir}
    trainer = trainer_for(**read_toml(ROOT / "experiments" / "daml_paper.toml") | files, hidden_size=8, shards=1)
    model, donor = trainer.model, Donor(trainer.settings)
    record = restore(model, donor, trainer.data.schema)
    assert record["fresh"] == ["peer0/encoder/word_embedding", "peer1/encoder/word_embedding"]
    assert not set(record["unused"]) & set(EXPECTED["gradients"])

    (batch,) = trainer.batches[0]
    in_order = np.argsort((SIX * batch.domain + batch.index)[batch.weight > 0])
    batch, logits = tf.nest.map_structure(tf.constant, batch), {}
    for peer, (classifier, prober) in enumerate([("dense", "dense_1"), ("dense_2", "dense_3")]):
        output = model.peers[peer](batch, Pass())
        logits[classifier], logits[prober] = output.logits, model.predict(peer, batch, Pass()).logits
        logits[f"loss_adv{peer + 1}/dense"] = model.discriminators[peer](output.encoding.vector, Pass())
    for name, expected in EXPECTED["logits"].items():
        np.testing.assert_allclose(logits[name].numpy()[in_order], expected, atol=1e-4, err_msg=name)

    # Theirs are sums: over six reviews, but over twelve for the domain. That halves the flip, and doubles that term.
    variables = trainer.training_step.variables
    with tf.GradientTape() as tape:
        scalars = {"lambda": trainer.settings.lambda_ / 2, "mutual_weight": trainer.settings.mutual_weight}
        terms = model.losses(batch, Pass(True, scalars=scalars)).terms
        loss = SIX * (terms["source"] + terms["mutual"] + 2 * terms["domain"])
    assert float(loss) == pytest.approx(EXPECTED["loss"], abs=1e-4)
    gradients = tape.gradient(loss, variables)
    assert {donor.origins[name].name for name in gradients} == set(EXPECTED["gradients"])
    for name, gradient in gradients.items():
        origin = donor.origins[name]
        expected = origin.taken_from(np.array(EXPECTED["gradients"][origin.name]))
        np.testing.assert_allclose(gradient, expected, atol=1e-4, err_msg=name)
