"""--name-map: how the variables of another program's checkpoint become ours."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from hdsa.config import read_toml
from hdsa.errors import bad_file


class Origin(BaseModel):
    """Where one of our variables is in the checkpoint."""

    model_config = ConfigDict(extra="forbid")
    name: str
    lstm: Literal["input", "recurrent", "bias"] | None = None  # that part of a TF1 LSTMCell
    row: int | None = None
    column: int | None = None
    quarters: list[Literal[0, 1, 2, 3]] | None = None  # of the last axis, stacked

    def taken_from(self, array: np.ndarray) -> np.ndarray:
        if self.lstm:
            i, g, f, o = np.split(array, 4, -1)
            array, units = np.concatenate([i, f, g, o], -1), i.shape[-1]
            array = {"input": array[:-units], "recurrent": array[-units:], "bias": array}[self.lstm]
        array = array if self.row is None else array[self.row]
        array = array if self.column is None else array[:, self.column]
        return np.stack(np.split(array, 4, -1))[self.quarters] if self.quarters else array


class NameMap(BaseModel):
    model_config = ConfigDict(extra="forbid")
    settings: dict[str, Any] = {}  # that the checkpoint's model needs
    variables: dict[str, str | Origin] = {}
    keys: dict[Literal["words", "users", "products"], str] = {}  # files with the key of each row of a table

    @classmethod
    def read(cls, path: str | Path) -> NameMap:
        try:
            return cls.model_validate(read_toml(path))
        except ValidationError as error:
            problem = error.errors()[-1]
            cause = f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
            raise bad_file(path, None, f"{cause}. A name map has [variables], [keys] and [settings].") from None

    def origins(self) -> dict[str, Origin]:
        return {
            ours: Origin(name=theirs) if isinstance(theirs, str) else theirs for ours, theirs in self.variables.items()
        }
