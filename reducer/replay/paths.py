"""Paths as a config file or a manifest holds them: from the file's own folder."""

import glob
import os

from reducer.storage.names import is_url


def resolved(path: str, folder: str, may_be_glob: bool = False) -> str:
    if path == "-" or is_url(path):
        return path
    path = os.path.expanduser(path) if path.startswith("~/") else path
    is_glob = may_be_glob and glob.has_magic(path) and not os.path.exists(os.path.join(folder, path))
    return os.path.join(glob.escape(folder) if is_glob else folder, path)
