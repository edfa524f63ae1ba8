"""Only the chief writes the run folder. Each other worker keeps a scratch copy, so they need share no disk."""

from pathlib import Path

from hdsa.errors import HdsaError
from hdsa.runs.folder import RunFolder
from hdsa.training.distributed.cluster import Cluster


def send_run(cluster: Cluster, folder: RunFolder, resuming: bool) -> None:
    if cluster.size > 1:
        files = folder.files_to_resume() if resuming else []
        cluster.gather([str(folder.path), [file.relative_to(folder.path).as_posix() for file in files]])
        for file in files:
            cluster.gather_bytes(file.read_bytes())


def receive_run(cluster: Cluster, copy: RunFolder) -> str:
    """Returns where the chief keeps the run."""
    path, names = cluster.gather(None)[0]
    for name in names:
        if not (file := Path(copy.path, name)).resolve().is_relative_to(copy.path.resolve()):
            raise HdsaError(f"The chief sent {name}, which is no file of a run. Check the addresses in TF_CONFIG.")
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(cluster.gather_bytes(b"")[0])
    return path
