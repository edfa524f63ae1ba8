from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hdsa.data.batches.packing import Shape, fill_lanes
from tests.helpers import trainer_for, write_corpus


@given(st.lists(st.integers(0, 10), max_size=40))
def test_sequences_neither_overlap_nor_cross_lanes(lengths):
    places = fill_lanes(np.array(lengths, int), 10)
    cells = [place + step for place, length in zip(places, lengths, strict=True) for step in range(length)]
    assert len(cells) == len(set(cells))
    assert all(place % 10 + length <= 10 for place, length in zip(places, lengths, strict=True) if length)


def indices(shards):
    return sorted(int(index) for shard in shards for index in shard.index[shard.weight > 0])


def test_trap_6_an_epoch_holds_each_review_once_and_batch_n_needs_no_history(tiny, demo_lines):
    settings = tiny | {"dataset": write_corpus(Path("c"), demo_lines[:101]), "shards": 2}
    batches, again, other = (trainer_for(**settings, seed=seed).batches for seed in (0, 0, 1))
    epochs = [[indices(batches[13 * epoch + step]) for step in range(13)] for epoch in range(2)]
    assert batches.steps_per_epoch == 13
    assert all(sorted(index for batch in epoch for index in batch) == list(range(101)) for epoch in epochs)
    assert not any(batch in epochs[0] for batch in epochs[1])
    np.testing.assert_equal(again[20], batches[20])
    assert indices(other[20]) != indices(batches[20])


def test_an_overflow_takes_the_next_rung_and_drops_nothing(tiny):
    batches = trainer_for(**tiny).batches
    batches.shape = Shape(1, 1, 1, 1, 1)
    (batch,) = batches[0]
    assert (batch.words.segments < len(batch.words.owners)).sum() == len(batches.examples(0).texts.tokens)


def test_half_of_a_batch_is_target_and_has_no_labels(tiny, tiny_target):
    (batch,) = trainer_for(**tiny, target=tiny_target, method="dann").batches[0]
    real = batch.weight > 0
    assert np.bincount(batch.domain[real]).tolist() == [4, 4]
    assert ((batch.label < 0) == (batch.domain == batch.target))[real].all()
