"""The disk space that a crawl needs."""

import shutil

from dewline.store.data_directory import DataDirectory

MIN_FREE_DISK_BYTES = 200_000_000


def check_disk_space(data_directory: DataDirectory, max_disk: int | None) -> str | None:
    """Return why nothing more may be stored in `data_directory`, or None if there is room."""
    if shutil.disk_usage(data_directory.path).free < MIN_FREE_DISK_BYTES:
        return f"the disk has less than {MIN_FREE_DISK_BYTES // 10**6} MB free"
    if max_disk is not None and data_directory.compute_size() >= max_disk:
        return f"the collection has reached its limit of {max_disk:,} bytes"
    return None
