"""Where a corpus is: at a path, under --data-dir, generated or downloaded."""

from functools import partial
from pathlib import Path

from hdsa.config import DataSettings
from hdsa.data.cache import cached
from hdsa.data.corpus import demo, published
from hdsa.data.corpus.splitting import SPLITS
from hdsa.data.readers.folders import layout_of
from hdsa.errors import HdsaError, refuse_if_forbidden, suggestion
from hdsa.files import file_checksum


def _is_partly_downloaded(name: str, path: Path) -> bool:
    """Other files under a published name are the user's own corpus, and are never mixed with the published one."""
    if name not in published.CORPORA or not path.is_dir() or len(files := layout_of(path).splits) == len(SPLITS):
        return False
    sums = {split: published.checksums()[f"{name}/{split}.ss"] for split in files}
    return all(file.is_file() and file_checksum(file) == sums[split] for split, (file, *_) in files.items())


def find_path(name: str, data_dir: str) -> Path | None:
    """Where a corpus is, or None for one that can be generated or downloaded."""
    if name in demo.DOMAINS:
        return None
    for path in (Path(name), Path(data_dir) / name):
        refuse_if_forbidden(path)
        if path.exists() and not _is_partly_downloaded(name, path):
            return path
    if name in published.CORPORA:
        return None
    known = [*demo.DOMAINS, *published.CORPORA, *(path.name for path in Path(data_dir).glob("*/"))]
    raise HdsaError(f"There is no file or folder {name}, here or under {data_dir}.{suggestion(name, known)}")


def needs_download(name: str, data_dir: str) -> bool:
    return name in published.CORPORA and not find_path(name, data_dir)


def obtain(name: str, settings: DataSettings) -> Path:
    if path := find_path(name, settings.data_dir):
        return path
    if name in demo.DOMAINS:
        return cached(settings.cache_dir, name, file_checksum(Path(demo.__file__)), partial(demo.write_demo, name))
    folder = Path(settings.data_dir) / name
    present = layout_of(folder).splits if folder.exists() else {}
    published.download([f"{name}/{split}.ss" for split in SPLITS if split not in present], Path(settings.data_dir))
    return folder
