"""Opens a policy file of any supported kind."""

from __future__ import annotations

import zipfile
import zlib
from pathlib import Path

from cs_recovery.storage import StrPath, open_zip
from rl_agent.normalization import apply_statistics, find_statistics
from rl_agent.policy import Policy
from rl_agent.sb3 import SavedModel

_DAMAGE = (LookupError, TypeError, AttributeError, ArithmeticError, zipfile.BadZipFile, zlib.error)


def load_policy(path: StrPath, normalization: StrPath | None = None) -> Policy:
    """Open a stable-baselines3 .zip, or an .npz written by `Policy.save`. No code in it is run.

    `normalization` is the file written by `VecNormalize.save`. By default the one that lies
    beside a .zip is used. Pass "none" to run without.
    """
    file = Path(path).expanduser()
    if not file.is_file() and Path(f"{file}.zip").is_file():
        file = Path(f"{file}.zip")  # As `model.save` and `load` do.
    try:
        with open_zip(file) as archive:
            if "policy.pth" in archive.namelist():
                saved = SavedModel(archive)
                policy = saved.policy()
                normalization = normalization or find_statistics(file, saved.was_normalized)
            else:
                policy = Policy.load(file)
        if normalization and normalization != "none":
            apply_statistics(policy, Path(normalization).expanduser())
    except ValueError as error:
        raise ValueError(f"Cannot load {file}: {str(error).rstrip('.')}.") from error
    except _DAMAGE as error:
        raise ValueError(f"Cannot load {file}: it is damaged ({error!r}).") from error
    return policy
