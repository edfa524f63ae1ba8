import re

import numpy as np
import pytest

from hdsa.data.text.vector_files import read_vectors
from hdsa.errors import HdsaError
from tests.helpers import CASES, assert_same_arrays, lines_of, trainer_for

VECTORS = CASES / "vectors"
EXPECTED = {line.split()[0]: np.array(line.split()[1:], np.float32) for line in lines_of(VECTORS / "clean.txt")[1:]}


@pytest.mark.parametrize("path", [VECTORS / "clean.txt", *sorted((VECTORS / "same").iterdir())], ids=lambda p: p.name)
def test_every_form_gives_the_same_vectors(path):
    assert {"null", "nan", '"', "the"} <= EXPECTED.keys()
    assert_same_arrays(read_vectors(path, EXPECTED), EXPECTED)


@pytest.mark.parametrize(
    ("name", "message"),
    {
        "cut-off.txt": "9: the header promises 10 words, 8 found",
        "wrong-width.txt": "5: 3 values, 4 expected",
        "html-page.txt": "1: this is a web page, not vectors",
        "lfs-pointer.txt": "1: .*git lfs pull",
        "nan-value.txt": "9: a value of 'bad' is not finite",
    }.items(),
)
def test_refused_files(name, message):
    with pytest.raises(HdsaError, match=f"{re.escape(name)}, line {message}"):
        read_vectors(VECTORS / "refused" / name, EXPECTED)


def test_a_run_takes_the_file_as_it_is(tiny):
    settings = tiny | {"embeddings": VECTORS / "clean.txt"}
    data = trainer_for(**settings | {"emb_dim": None}).data
    np.testing.assert_array_equal(data.vectors[data.schema.vocabulary.ids["null"]], EXPECTED["null"])
    with pytest.raises(HdsaError, match="are 4 wide"):
        trainer_for(**settings)
