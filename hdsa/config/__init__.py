"""The one typed description of a run. Options, config files, sweeps and the settings reference all come from it."""

from hdsa.config.declaration import Declared, canonical, option, read_toml, setting
from hdsa.config.reading import CorpusSettings, Reading
from hdsa.config.text import DataSettings
from hdsa.config.training import Settings, refines_only

__all__ = [
    "CorpusSettings",
    "DataSettings",
    "Declared",
    "Reading",
    "Settings",
    "canonical",
    "option",
    "read_toml",
    "refines_only",
    "setting",
]
