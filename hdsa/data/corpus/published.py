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
MIRROR = "https://media.githubusercontent.com/media/SleepyBag/DAML/0f1a7f5e5086566b007eab74b671586d00c9912e"
TIMEOUT_SECONDS = 5


@cache
def checksums() -> dict[str, str]:
    """SHA-256 by path under the data folder."""
    rows = csv.DictReader(Path(__file__).with_suffix(".tsv").read_text().splitlines(), delimiter="\t")
    return {row["path"].removeprefix("data/"): row["sha256"] for row in rows}


def download(names: Iterable[str], data_dir: Path) -> None:
    """Fetches those of `names` that are not under `data_dir` yet."""
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    mirror = os.environ.get("HDSA_MIRROR", MIRROR).rstrip("/")
    paths = {name: data_dir / name for name in names}
    for name, path in paths.items():
        if path.exists():
            continue
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)
        try:
            pooch.retrieve(f"{mirror}/data/{name}", checksums()[name], path.name, path.parent, downloader=downloader)
        except (requests.RequestException, ValueError) as error:
            damaged = not isinstance(error, requests.RequestException)
            cause = "it does not match the published checksum" if damaged else type(error).__name__
            raise HdsaError(
                f"Could not download {name} ({cause}).\n"
                f"The files are published under data/ at {HOME}, whose README links to other copies. Put them at:\n"
                + "".join(f"  {path}\n" for path in paths.values())
                + "Or set HDSA_MIRROR to another copy's base address. --dataset demo needs no files."
            ) from None
