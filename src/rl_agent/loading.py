"""Opens a policy file of any supported kind."""

from __future__ import annotations

from pathlib import Path

from cs_recovery.extras import explain_missing
from cs_recovery.storage import StrPath, open_zip
from rl_agent.normalization import apply_statistics, find_statistics
from rl_agent.policy import Actor, Policy
from rl_agent.sb3 import SavedModel


def _open(file: Path, normalization: StrPath | None) -> tuple[Actor, StrPath | None]:
    if file.suffix.lower() == ".onnx":
        from rl_agent.onnx_policy import OnnxPolicy

        return OnnxPolicy(file), normalization or find_statistics(file, None)
    with open_zip(file) as archive:
        if "policy.pth" not in archive.namelist():
            return Policy.load(file), normalization
        saved = SavedModel(archive)
        return saved.policy(), normalization or find_statistics(file, saved.was_normalized)


def load_policy(path: StrPath, normalization: StrPath | None = None) -> Actor:
    """Open a stable-baselines3 .zip, an .onnx, or an .npz from `Policy.save`. No code in it is run.

    `normalization` is the file written by `VecNormalize.save`. By default the one that lies
    beside a .zip or .onnx is used. Pass "none" to run without.
    """
    file = Path(path).expanduser()
    if not file.is_file() and Path(f"{file}.zip").is_file():
        file = Path(f"{file}.zip")  # As `model.save` and `load` do.
    try:
        policy, normalization = _open(file, normalization)
        if normalization and normalization != "none":
            apply_statistics(policy, Path(normalization).expanduser())
    except ValueError as error:
        raise ValueError(f"Cannot load {file}: {str(error).rstrip('.')}.") from error
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(explain_missing(error), name=error.name) from error
    except (FileNotFoundError, PermissionError, IsADirectoryError, ImportError):
        raise
    except Exception as error:  # The readers of zip, pickle and JSON each fail in several ways.
        raise ValueError(f"Cannot load {file}: it is damaged ({error!r}).") from error
    return policy
