"""The Optuna study that holds a search's draws: in SQLite beside the runs, or in PostgreSQL."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import optuna
import sqlalchemy

from hdsa.errors import HdsaError
from hdsa.scoring.metrics import METRICS


@contextmanager
def storage_errors(url: str | None) -> Iterator[None]:
    """Words a database's errors without its URL, which may hold a password."""
    try:
        yield
    except (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        cause = str(getattr(error, "orig", type(error).__name__)).splitlines()[0]
        parsed = _parse(url) if url else None
        for secret in filter(None, [parsed.password, parsed.query.get("password")] if parsed else []):
            cause = cause.replace(str(secret), "***")
        raise HdsaError(f"The sweep's storage failed: {cause}. Check it, then run the sweep again.") from None


def _parse(url: str) -> sqlalchemy.URL:
    try:
        parsed = sqlalchemy.make_url(url)
        # An @ in a password would otherwise put the rest of it into the host name, and so into error messages.
        if parsed.get_backend_name() in ("postgres", "postgresql") and url.count("@") <= 1:
            return parsed.set(drivername="postgresql+psycopg")
    except sqlalchemy.exc.ArgumentError, ValueError:
        pass
    raise HdsaError("--storage takes postgresql://USER:PASSWORD@HOST/DATABASE, with any @ in the password as %40.")


def open_study(url: str | None, folder: Path, name: str, objective: str) -> optuna.Study:
    """It has no heartbeat, since Optuna takes a paused worker for a dead one."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
    address = _parse(url) if url else sqlalchemy.URL.create("sqlite", database=str(folder / "study.db"))
    # The ping replaces a connection that the server closed during a pause.
    engine = {"connect_args": {"connect_timeout": 10} if url else {"timeout": 60}, "pool_pre_ping": True}
    try:
        storage = optuna.storages.RDBStorage(address.render_as_string(hide_password=False), engine_kwargs=engine)
    except ImportError:
        raise HdsaError('--storage needs the PostgreSQL driver. In the clone, run: pip install ".[postgres]"') from None
    return optuna.create_study(
        storage=storage,
        study_name=name,
        direction="minimize" if METRICS[objective].lower_is_better else "maximize",
        sampler=optuna.samplers.TPESampler(constant_liar=True),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=2),
        load_if_exists=True,
    )
