"""A SavedModel that takes raw text, with tokenising, look-up and z-scoring inside and no custom ops."""

from pathlib import Path
from typing import Any

from hdsa.backend import tf
from hdsa.config import Settings
from hdsa.data.batches.batch import Tensor, lane_batch
from hdsa.data.review import MAX_CHARACTERS, SEPARATOR, TOO_LONG
from hdsa.data.text.texts import UNKNOWN
from hdsa.data.text.tokenizer import tokenize
from hdsa.errors import HdsaError
from hdsa.files import atomic, require_vacant, write_json
from hdsa.inference.predictor import Predictor
from hdsa.models.module import Pass, table_kind

FORMAT = 1


def _table(keys: list[str], missing: int) -> Any:
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, tf.range(len(keys))), missing)


def _sentences(tokenised: Tensor, settings: Settings) -> Tensor:
    """Ragged [reviews, sentences, tokens] within the limits: in graph ops, what `texts.cut` does to arrays in bulk."""
    width = settings.max_sen_len
    sentences = tf.strings.split(tf.strings.split(tokenised, SEPARATOR))
    if settings.split_by_period:
        return tf.ragged.boolean_mask(sentences, sentences.row_lengths(2) > 0)[:, : settings.max_doc_len, :width]
    tokens, stride = sentences.merge_dims(1, 2), settings.stride or width
    totals = tokens.row_lengths()
    counts = tf.minimum(tf.sign(totals) * (1 - (-tf.maximum(totals - width, 0) // stride)), settings.max_doc_len)
    starts = tf.ragged.range(counts) * stride + tokens.row_starts()[:, None]
    ends = tf.minimum(starts.values + width, tf.repeat(tokens.row_limits(), counts))
    return starts.with_values(tf.gather(tokens.values, tf.ragged.range(starts.values, ends)))


class _Servable(tf.Module):
    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        model, schema, settings, peer = predictor.model, predictor.schema, predictor.settings, predictor.model.chosen
        ids = [kind for kind in ("user", "product") if kind in model.peers[peer].encoder.ids]
        others: dict[str, Any] = {kind: _table(schema.keys(f"{kind}s"), 0) for kind in ids}
        self.tables = {"word": _table(schema.vocabulary.words, UNKNOWN), **others}

        def serve(text: Tensor, **given: Tensor) -> dict[str, Tensor]:
            tf.debugging.assert_less_equal(tf.strings.length(text, unit="UTF8_CHAR"), MAX_CHARACTERS, TOO_LONG)
            words, none = _sentences(tokenize(text), settings), tf.zeros_like(text, tf.int32)
            tokens = self.tables["word"].lookup(words.flat_values)
            rows = {kind: self.tables[kind].lookup(tf.strings.strip(given[kind])) for kind in ids}
            features = given.get("features", tf.zeros([tf.size(text), 0]))
            scores = (features - schema.feature_mean) / schema.feature_deviation
            batch = lane_batch(
                tokens,
                tf.ones_like(tokens, tf.float32),
                sentence_lengths=tf.cast(words.values.row_lengths(), tf.int32),
                review_lengths=tf.cast(words.row_lengths(), tf.int32),
                user=rows.get("user", none),
                product=rows.get("product", none),
                features=tf.where(tf.math.is_nan(scores), 0.0, scores),
                domain=none + predictor.domain,
            )
            probabilities = model.probabilities(model.predict(peer, batch, Pass()).logits, predictor.domain)
            return {
                "rating": tf.gather(schema.scale.classes, tf.argmax(probabilities, -1)),
                "expected_rating": tf.linalg.matvec(probabilities, tf.constant(schema.scale.values, tf.float32)),
                "probabilities": probabilities,
            }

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
        "domain": ["source", "target"][predictor.domain],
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
        raise HdsaError("A pretrained backbone's word pieces need ops that stock TensorFlow lacks. Use `predict`.")
    require_vacant(Path(out))
    servable = _Servable(predictor)
    with atomic(Path(out)) as folder:
        tf.saved_model.save(servable, str(folder), signatures=servable.serve)
        write_json(folder / "manifest.json", _manifest(predictor, servable, folder))
