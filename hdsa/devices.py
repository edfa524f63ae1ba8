"""What this machine offers: its GPUs and its cores."""

import os
from pathlib import Path
from typing import Any

from joblib import cpu_count

from hdsa.backend import tf

CPU_INFO, PCI_DEVICES = Path("/proc/cpuinfo"), Path("/sys/bus/pci/devices")
NVIDIA, DISPLAY_CLASS = "0x10de", "0x03"
FIRST_WITH_BFLOAT16 = (8, 0)  # the compute capability of Ampere
GPU_REMEDY = "Install hdsa with its `gpu` extra, and check that `nvidia-smi` lists the card."


def gpus() -> list[dict[str, Any]]:
    """The details of each that TensorFlow may use. Asking starts CUDA, after which a process must not fork."""
    return [tf.config.experimental.get_device_details(gpu) for gpu in tf.config.get_visible_devices("GPU")]


def gpu_ids() -> list[str]:
    """What CUDA_VISIBLE_DEVICES calls them."""
    count, listed = len(gpus()), os.environ.get("CUDA_VISIBLE_DEVICES")
    return [name.strip() for name in listed.split(",")][:count] if listed else list(map(str, range(count)))


def has_unusable_card() -> bool:
    """Whether the machine has an NVIDIA card that TensorFlow cannot see, although nobody hid it."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or tf.config.list_physical_devices("GPU"):
        return False
    return any(
        vendor.read_text().startswith(NVIDIA) and vendor.with_name("class").read_text().startswith(DISPLAY_CLASS)
        for vendor in PCI_DEVICES.glob("*/vendor")
    )


def training_devices() -> list[str]:
    """Every GPU, or else the CPU. A script may have split either into several logical devices."""
    return [device.name for device in tf.config.list_logical_devices("GPU" if gpus() else "CPU")]


def has_fast_bfloat16() -> bool:
    if cards := gpus():
        return all(card.get("compute_capability", (0, 0)) >= FIRST_WITH_BFLOAT16 for card in cards)
    return CPU_INFO.exists() and "avx512_bf16" in CPU_INFO.read_text()


def keep_float32_exact() -> None:
    """On a recent GPU, TensorFlow would round the inputs of float32 products to TF32, which has 10 bits."""
    if gpus():
        tf.config.experimental.enable_tensor_float_32_execution(False)


def cores(threads: int | None) -> int:
    """Those that CPU affinity, a container's quota and --threads leave."""
    return min(cpu_count(), threads or cpu_count())
