"""What a run computes on."""

from typing import Literal

from hdsa.config.declaration import setting
from hdsa.config.text import DataSettings
from hdsa.devices import has_fast_bfloat16


class HardwareSettings(DataSettings):
    """Hardware"""

    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "Of matrix products in training. auto: bfloat16 where the device has it."
    )
    shards: int | None = setting(
        None, "Parts of a batch that are computed side by side. Default: one for each GPU or core.", ge=1, le=64
    )

    def product_type(self) -> Literal["float32", "bfloat16"]:
        """--precision, with auto decided."""
        return ("bfloat16" if has_fast_bfloat16() else "float32") if self.precision == "auto" else self.precision
