import numpy as np
import pytest

import hdsa
from hdsa.data.batches.packing import Steps
from hdsa.data.review import Review
from hdsa.scoring import scorer
from hdsa.scoring.frames import Frame, lane_groups
from hdsa.scoring.scorer import Scorer, lane_inputs

TOKENS = 600


@pytest.fixture(scope="module")
def model(tiny_run):
    model = hdsa.load(tiny_run)
    model.model.peers[0].encoder.batch_tokens = TOKENS
    return model


@pytest.fixture(autouse=True)
def _small_jobs_are_packed(monkeypatch):
    monkeypatch.setattr(scorer, "COMPILE_FROM_TOKENS", 1000)


def texts(model, count, sentences, words):
    rng, known = np.random.default_rng(0), [word for word in model.schema.vocabulary.words if word.isalpha()]
    return [
        " <sssss> ".join(" ".join(rng.choice(known, rng.integers(*words))) for _ in range(rng.integers(*sentences)))
        for _ in range(count)
    ]


def examples(model, *groups):
    return model.index([Review(text, "tokens") for group in groups for text in group]).examples


@pytest.fixture(scope="module")
def short(model):
    return texts(model, 400, (1, 2), (3, 4))


@pytest.fixture(scope="module")
def long(model):
    return texts(model, 40, (2, 9), (1, 21))


def frame_for(sample):
    return Frame.around(sample, Steps.to_hold([sample.texts]), TOKENS)


def test_long_reviews_after_short_ones_get_batches_no_larger(model, short, long):
    scoring, cells = Scorer(model.model, [0], 0), []
    packed = scoring._packed
    scoring._packed = lambda batch: (
        cells.append(batch.words.segments.size + batch.sentences.segments.size) or packed(batch)
    )
    for some in (examples(model, short), examples(model, long), examples(model, short[::-1], [""])):
        alone = scoring._on_lanes(*lane_inputs(some))
        for name, values in scoring(some, vectors=True).items():
            np.testing.assert_allclose(values, alone[name], atol=1e-5)
    assert len(cells) > 8 and max(cells) < 1.5 * TOKENS
    assert packed.experimental_get_tracing_count() == 2


def test_a_slightly_longer_review_further_on_needs_no_new_frame(model, long):
    scoring = Scorer(model.model, [0], 0)
    first = scoring._frame(examples(model, long))
    assert scoring._frame(examples(model, long, texts(model, 1, (11, 12), (1, 21)))) == first is not None


def test_a_frame_holds_any_mixture_in_one_shape_and_leaves_out_what_overflows(model, short, long):
    mixed = examples(model, short, [""] * 2000, texts(model, 1, (40, 41), (50, 51)), long)
    frame = frame_for(mixed)
    rows, batches = zip(*frame.batches(mixed), strict=True)
    assert np.concatenate(rows).tolist() == list(range(len(mixed)))
    assert [each.tolist() for each, batch in zip(rows, batches, strict=True) if not batch] == [[2400]]
    assert {batch.words.segments.shape for batch in batches if batch} == {(50, 12)}
    assert frame.shape.reviews < 1.5 * TOKENS


def test_long_windows_leave_little_padding(model):
    some = examples(model, texts(model, 200, (1, 3), (10, 51)))
    frame = frame_for(some)
    assert len(some.texts.tokens) / (len(list(frame.batches(some))) * frame.tokens) > 0.8


def test_once_sized_a_scorer_chooses_frames_whatever_it_scored_before(model, short, long):
    fresh, used = (Scorer(model.model, [0], 0) for _ in range(2))
    for each in (fresh, used):
        each.size_by(examples(model, short))
    used._frame(examples(model, long[::2], long[::2]))
    for later in (examples(model, long[::2], long[::2], long[:4:2]), examples(model, short[:50])):
        assert fresh._frame(later) == used._frame(later) is not None


def test_small_jobs_are_grouped_by_size_and_come_back_in_order(model, short, long):
    some = examples(model, texts(model, 2, (40, 41), (50, 51)), long[:20], short[:5], [""])
    groups = list(lane_groups(some.texts, TOKENS))
    assert [rows.tolist() for rows in groups[:2]] == [[0], [1]]
    for rows in groups[2:]:
        lengths = some.texts.take(rows).sentence_lengths
        assert len(lengths) * lengths.max() <= TOKENS
    whole = model.attributor._traced(*lane_inputs(some))
    np.testing.assert_allclose(Scorer(model.model, [0], 0)(some)["logits"][:, 0], whole["logits"], atol=1e-5)
    for name, values in model.attributor(some).items():
        np.testing.assert_allclose(values, whole[name], atol=1e-5)
