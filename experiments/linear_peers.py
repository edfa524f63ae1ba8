"""Two quick peers: TF-IDF with logistic regression, and fastText. Each is tuned on the dev file.

    python experiments/linear_peers.py tfidf|fasttext CORPUS_FOLDER

The folder has train, dev and test as `.ss` or `.ss.gz` files. Prints the test scores as one line of JSON.
"""

import gzip
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np

Rate = Callable[[list[str]], np.ndarray]


def read(folder: Path, split: str) -> tuple[list[str], np.ndarray]:
    path = next(folder.glob(f"{split}.ss*"))
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="\n") as lines:
        rows = [line.rstrip("\n").split("\t\t") for line in lines]
    return [row[3].replace(" <sssss>", "") for row in rows], np.array([int(row[2]) for row in rows])


def tfidf(texts: list[str], ratings: np.ndarray) -> Iterator[Rate]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    words = TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    counts = words.fit_transform(texts)
    for strength in (1, 3, 10, 30, 100):
        model = LogisticRegression(C=strength, max_iter=300).fit(counts, ratings)
        yield lambda new, model=model: model.predict(words.transform(new))


def fasttext(texts: list[str], ratings: np.ndarray) -> Iterator[Rate]:
    from fasttext import train_supervised

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(f"__label__{rating} {text}\n" for rating, text in zip(ratings, texts, strict=True))
        file.flush()
        sizes = {"wordNgrams": 2, "dim": 20, "bucket": 500_000, "thread": 1, "verbose": 0}
        for epochs, rate in product((8, 25), (0.3, 1.0)):
            model = train_supervised(file.name, epoch=epochs, lr=rate, **sizes)
            yield lambda new, model=model: np.array(
                [int(best.removeprefix("__label__")) for (best,) in model.predict(new)[0]]
            )


def main(peer: str, folder: str) -> None:
    train, dev, test = (read(Path(folder), split) for split in ("train", "dev", "test"))
    candidates = {"tfidf": tfidf, "fasttext": fasttext}[peer](*train)
    best = max(candidates, key=lambda rate: np.mean(rate(dev[0]) == dev[1]))
    errors = best(test[0]) - test[1]
    print(json.dumps({"test": {"accuracy": np.mean(errors == 0), "rmse": np.sqrt(np.mean(errors**2))}}))


if __name__ == "__main__":
    main(*sys.argv[1:])
