"""A SavedModel that takes raw text, with tokenising, look-up and z-scoring inside and no custom ops."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from hdsa.backend import tf
from hdsa.data.batches.batch import Tensor, lane_batch
from hdsa.data.review import MAX_CHARACTERS, SEPARATOR, TOO_LONG
from hdsa.data.text.limits import Limits, within
from hdsa.data.text.texts import UNKNOWN
from hdsa.data.text.tokenizer import tokenize
from hdsa.errors import HdsaError
from hdsa.files import atomic, require_vacant, write_json
from hdsa.inference.predictor import Predictor
from hdsa.models.module import Pass, table_kind

FORMAT = 2


def _table(keys: list[str], missing: int) -> Any:
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, tf.range(len(keys))), missing)


def _read(text: Tensor, words: Any, limits: Limits) -> Tensor:
    """[reviews] raw strings -> ragged [reviews, sentences, tokens] word ids, within the limits."""
    tokens = tf.strings.split(tf.strings.split(tokenize(text), SEPARATOR))
    ids = words.lookup(tokens.flat_values)
    places, lengths, counts = within(limits, ids != UNKNOWN, tokens.values.row_lengths(), tokens.row_lengths())
    return tf.RaggedTensor.from_nested_row_lengths(tf.gather(ids, places), [counts, lengths], validate=False)


def _in_pieces(score: Callable[[slice], Tensor], costs: Tensor, budget: int, classes: int) -> Tensor:
    """[reviews, classes]. Scores one run of reviews after another, each costing about `budget`."""
    spent, count = tf.cumsum(costs, exclusive=True), tf.size(costs)

    def step(start: Tensor, piece: Tensor, scores: Any) -> Any:
        end = tf.searchsorted(spent, spent[start][None] + budget)[0]
        return end, piece + 1, scores.write(piece, score(slice(start, end)))

    scores = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False, element_shape=[None, classes])
    start = 0, 1, scores.write(0, tf.zeros([0, classes]))  # so that no reviews give no rows
    scores = tf.while_loop(lambda done, *_: done < count, step, start, parallel_iterations=1)[-1]
    return tf.reshape(scores.concat(), [-1, classes])


class _Servable(tf.Module):
    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        model, schema, settings, peer = predictor.model, predictor.schema, predictor.settings, predictor.model.chosen
        encoder, limits, scale = model.peers[peer].encoder, Limits.of(settings), schema.scale
        ids = [kind for kind in ("user", "product") if kind in encoder.ids]
        others: dict[str, Any] = {kind: _table(schema.keys(f"{kind}s"), 0) for kind in ids}
        self.tables = {"word": _table(schema.vocabulary.words, UNKNOWN), **others}

        def serve(text: Tensor, **given: Tensor) -> dict[str, Tensor]:
            tf.debugging.assert_less_equal(tf.strings.length(text, unit="UTF8_CHAR"), MAX_CHARACTERS, TOO_LONG)
            reviews, none = _read(text, self.tables["word"], limits), tf.zeros_like(text, tf.int32)
            known = {kind: self.tables[kind].lookup(tf.strings.strip(given[kind])) for kind in ids}
            features = given.get("features", tf.zeros([tf.size(text), 0]))
            scores = (features - schema.feature_mean) / schema.feature_deviation
            scores = tf.where(tf.math.is_nan(scores), 0.0, scores)
            for name, values in given.items():
                tf.debugging.assert_equal(tf.shape(values)[0], tf.size(text), f"give one row of {name} for each text.")

            def logits_of(rows: slice) -> Tensor:
                piece = reviews[rows]
                batch = lane_batch(
                    piece.flat_values,
                    tf.ones_like(piece.flat_values, tf.float32),
                    sentence_lengths=tf.cast(piece.values.row_lengths(), tf.int32),
                    review_lengths=tf.cast(piece.row_lengths(), tf.int32),
                    user=known.get("user", none)[rows],
                    product=known.get("product", none)[rows],
                    features=scores[rows],
                    domain=none[rows] + predictor.domain,
                )
                return model.predict(peer, batch, Pass()).logits

            # A sentence has a lane of its own, which may be as long as the limit.
            cells = tf.maximum(reviews.row_lengths(), 1) * limits.width
            logits = _in_pieces(logits_of, cells, encoder.batch_tokens, len(scale.classes))
            probabilities = model.probabilities(logits, predictor.domain)
            outputs = {"rating": tf.gather(scale.classes, tf.argmax(probabilities, -1)), "probabilities": probabilities}
            if scale.values is not None:
                outputs["expected_rating"] = tf.linalg.matvec(probabilities, tf.constant(scale.values, tf.float32))
            return outputs

        specs = {name: tf.TensorSpec([None], tf.string, name) for name in ["text", *ids]}
        if settings.features:
            specs["features"] = tf.TensorSpec([None, len(settings.features)], tf.float32, "features")
        self.serve = tf.function(serve, autograph=False).get_concrete_function(**specs)
        used = {variable.ref() for variable in self.serve.variables}
        self.weights = {name: variable for name, variable in model.variables().items() if variable.ref() in used}


def _describe(name: str, tensor: Any, **more: Any) -> dict[str, Any]:
    return {"name": name, "shape": tensor.shape.as_list(), "dtype": tensor.dtype.name, **more}


def _manifest(predictor: Predictor, servable: _Servable, folder: Path) -> dict[str, Any]:
    columns = predictor.manifest["columns"] | {"features": list(predictor.settings.features)}
    embeddings = []
    for name, variable in servable.weights.items():
        if name.endswith("_embedding"):
            kind = table_kind(name)
            if kind:
                keys = "".join(f"{key}\n" for key in predictor.schema.keys(kind))
                (folder / f"{kind}.txt").write_bytes(keys.encode())
            key = f"weights/{name.replace('/', '.S')}/.ATTRIBUTES/VARIABLE_VALUE"
            embeddings.append(_describe(name, variable, variable=key, vocabulary=kind and f"{kind}.txt"))
    inputs = servable.serve.structured_input_signature
    return {
        "format": FORMAT,
        "signature": "serving_default",
        "encoder": predictor.settings.encoder,
        "method": predictor.settings.method,
        "domain": "target" if predictor.settings.target else "source",
        "trained_on": predictor.manifest["provenance"]["data"]["source"],
        "classes": predictor.classes,
        "inputs": [_describe(spec.name, spec, column=columns[spec.name]) for spec in tf.nest.flatten(inputs)],
        "outputs": [
            _describe(*output, column=columns["label"]) for output in servable.serve.structured_outputs.items()
        ],
        "embeddings": embeddings,
    }


def export(predictor: Predictor, out: str | Path) -> None:
    if predictor.schema.vocabulary.sparse:
        raise HdsaError("This model reads libsvm features, and an export takes text. Use `predict`.")
    if predictor.settings.backbone:
        raise HdsaError(
            "A pretrained backbone's word pieces need ops that stock TensorFlow lacks. "
            "Use `predict` or `serve`, or train a model that exports with --distill."
        )
    require_vacant(Path(out))
    servable = _Servable(predictor)
    with atomic(Path(out)) as folder:
        tf.saved_model.save(servable, str(folder), signatures=servable.serve)
        write_json(folder / "manifest.json", _manifest(predictor, servable, folder))
