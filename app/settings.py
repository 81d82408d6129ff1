"""Every LOOKALIKE_* environment variable."""

import os
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.errors import Invalid

Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
CommaSeparated = BeforeValidator(
    lambda value: [part.strip() for part in value.split(",")] if isinstance(value, str) else value
)
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _users_data_folder() -> Path:
    try:
        return user_data_path("lookalike")
    except RuntimeError:
        raise Invalid("This user has no home folder: set LOOKALIKE_DATA_DIR.") from None


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="LOOKALIKE_", env_ignore_empty=True, hide_input_in_errors=True
    )

    data_dir: Folder = Field(default_factory=_users_data_folder)
    database_url: SecretStr | None = None
    # Unset means "what the collection has", so that a bare shell never starts a re-extraction.
    features: Literal["classic", "paper", "neural", "semantic"] | None = None
    neural_model: str = "facebook/dinov2-small"
    threads: PositiveInt = CORES
    exact_limit: PositiveInt = 10_000

    s3_url: Annotated[str, Field(pattern=r"^s3://[^/]")] | None = None
    s3_endpoint: Annotated[str, Field(pattern=r"^https?://[^@]+$")] | None = None
    s3_region: str | None = None
    s3_access_key: SecretStr | None = None
    s3_secret_key: SecretStr | None = None
    dask_scheduler: str | None = None

    admin_token: SecretStr | None = None
    public_search: bool = False
    signed_url_seconds: Annotated[int, Field(ge=1, le=366 * 86_400)] = 86_400
    cors_origins: Annotated[list[str], NoDecode, CommaSeparated] = []
    root_path: Annotated[str, AfterValidator(lambda path: f"/{path.strip('/')}".rstrip("/"))] = ""

    scan_roots: Annotated[list[Folder], NoDecode, CommaSeparated] = []
    rescan_minutes: Annotated[float, Field(ge=0)] = 0
    job_lease_seconds: Annotated[float, Field(gt=0)] = 15

    max_body_mb: PositiveInt = 512
    max_file_mb: PositiveInt = 1024
    max_pixels: PositiveInt = 260_000_000
    max_batch: Annotated[int, Field(ge=1, le=1_000)] = 500  # the form parser takes no more
    max_waiting: PositiveInt = 128
