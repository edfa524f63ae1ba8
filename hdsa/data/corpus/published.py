"""The corpora and word vectors that the DAML authors published, fetched on demand and checked."""

import csv
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from hdsa.errors import HdsaError

CORPORA = ("yelp13", "imdb", "elc", "cd", "clt")
VECTORS = "embedding_imdb_yelp13_elc_cd_clt.txt"
HOME = "https://github.com/SleepyBag/DAML"
OTHER_HOME = "https://github.com/thunlp/NSC"
MIRROR = "https://media.githubusercontent.com/media/SleepyBag/DAML/0f1a7f5e5086566b007eab74b671586d00c9912e"


@cache
def checksums() -> dict[str, str]:
    """SHA-256 by path under the data folder."""
    rows = csv.DictReader(Path(__file__).with_suffix(".tsv").read_text().splitlines(), delimiter="\t")
    return {row["path"].removeprefix("data/"): row["sha256"] for row in rows}


def download(names: Iterable[str], data_dir: Path) -> None:
    """Fetches those of `names` that are not under `data_dir` yet."""
    from hdsa.data.corpus.fetching import FetchFailed, fetch

    mirror = os.environ.get("HDSA_MIRROR", MIRROR).rstrip("/")
    missing = {name: data_dir / name for name in names if not (data_dir / name).exists()}
    for name, path in missing.items():
        try:
            fetch(f"{mirror}/data/{name}", checksums()[name], path, data_dir)
        except FetchFailed as cause:
            raise HdsaError(
                f"Could not download {name}: {cause}.\n"
                f"The files are under data/ at {HOME}, which refuses once its owner's Git LFS allowance is spent. "
                f"Its README links to other copies, and so does that of {OTHER_HOME}, for yelp13 and imdb. "
                "Put them at:\n"
                + "".join(f"  {path}\n" for path in missing.values() if not path.exists())
                + "Or set HDSA_MIRROR to another copy's base address. --dataset demo needs no files."
            ) from None
