"""The service: stores pictures, trains on their labels and answers searches."""

from app.kernel_cache import ensure_kernel_cache

ensure_kernel_cache()  # before anything imports numba
