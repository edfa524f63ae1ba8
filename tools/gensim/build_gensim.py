"""Builds gensim from its published source. The C files in that archive are too old for Python 3.14."""

import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from setuptools import build_meta


def _download(folder: Path) -> Path:
    options = ["--quiet", "--no-deps", "--no-binary=gensim", "--no-build-isolation", f"--dest={folder}"]
    subprocess.run([sys.executable, "-m", "pip", "download", *options, "-r", "source.txt"], check=True)
    (archive,) = folder.iterdir()
    shutil.unpack_archive(archive, folder)
    return folder / archive.name.removesuffix(".tar.gz")


def _drop_lines(file: Path, containing: bytes) -> None:
    file.write_bytes(b"".join(line for line in file.read_bytes().splitlines(keepends=True) if containing not in line))


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    with TemporaryDirectory() as scratch, chdir(_download(Path(scratch))):
        for generated in [*Path("gensim").rglob("*.c"), *Path("gensim").rglob("*.cpp")]:
            generated.unlink()  # gensim's own build then makes them anew
        # The archive lacks the source of the search by edit distance, which hdsa does not use.
        _drop_lines(Path("setup.py"), b"similarities.fastss")
        _drop_lines(Path("gensim/similarities/__init__.py"), b"levenshtein")
        return build_meta.build_wheel(wheel_directory, {"--global-option": ["egg_info", "--tag-build=+hdsa"]})
