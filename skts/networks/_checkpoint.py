"""Finding a pretrained network's files, on the Hugging Face Hub or in a folder."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._fitting import import_extra
from .._saving import Saved

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class Checkpoint(Saved, saved_as="checkpoint"):
    """Which weights a model was fitted with.

    `revision` is the commit on the Hub, or None for a folder. `digest` is the SHA-256 of the
    weights' file followed by the configuration, as JSON with sorted keys.
    """

    name: str
    revision: str | None
    digest: str

    def files(self) -> Files:
        """The files, which must be those that the model was fitted with."""
        found = _on_hub(self.name, self.revision) if self.revision else _in_folder(self.name)
        if found.digest() != self.digest:
            raise ValueError(
                f"The checkpoint {self.name!r} now holds other weights than this model was fitted "
                f"with: its digest is {found.digest()[:12]}, and was {self.digest[:12]}. Put the "
                "earlier files back, or fit the model again."
            )
        return found


class Files(NamedTuple):
    """The folder that holds a checkpoint. `stamp` changes whenever one of its files does."""

    folder: Path
    stamp: tuple

    def config(self) -> dict[str, Any]:
        """The network's configuration."""
        try:
            return dict(json.loads((self.folder / _CONFIG).read_text("utf-8")))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{self.folder / _CONFIG} is not a configuration: {error}") from error

    @cache  # noqa: B019  It keeps only a path and a few numbers alive.
    def digest(self) -> str:
        """What `Checkpoint.digest` describes."""
        with (self.folder / _WEIGHTS).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(json.dumps(self.config(), sort_keys=True).encode())
        return digest.hexdigest()

    def names(self) -> list[str]:
        """The names of the tensors."""
        with self._opened("its list of tensors") as file:
            return list(file.keys())

    @contextmanager
    def _opened(self, wanted: str) -> Iterator[Any]:
        safetensors, path = import_extra("safetensors", "pretrained"), self.folder / _WEIGHTS
        try:
            with safetensors.safe_open(path, "np") as file:
                yield file
        except (safetensors.SafetensorError, TypeError) as error:
            raise ValueError(
                f"The checkpoint's weights are incomplete or damaged: {wanted} cannot be read from "
                f"{path} ({error}). Fetch that file again."
            ) from error

    def tensor(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """One tensor, checked. The file is opened for each, so that it is never all in memory."""
        with self._opened(repr(name)) as file:
            tensor = np.asarray(file.get_tensor(name), np.float32)
        if tensor.shape != shape or not np.isfinite(tensor).all():
            raise ValueError(
                f"The weights in {self.folder} do not fit its configuration: {name!r} must "
                f"be finite numbers of shape {shape}; its shape is {tensor.shape}."
            )
        return tensor


def find_checkpoint(name: str | os.PathLike) -> Checkpoint:
    """The checkpoint in the folder of this name, or else the latest of this name on the Hub."""
    if isinstance(name, str) and _HUB_NAME.fullmatch(name) and not Path(name).exists():
        files = _on_hub(name, None)
        return Checkpoint(name, files.folder.name, files.digest())
    return Checkpoint(os.fspath(name), None, _in_folder(name).digest())


def _in_folder(name: str | os.PathLike) -> Files:
    folder = Path(name).expanduser().resolve()
    if lacking := [file for file in (_CONFIG, _WEIGHTS) if not (folder / file).is_file()]:
        state = f"lacks {' and '.join(lacking)}" if folder.is_dir() else "is not a folder"
        raise FileNotFoundError(
            f"The checkpoint {os.fspath(name)!r} {state}. A checkpoint is a folder with {_CONFIG} "
            f'and {_WEIGHTS}, or a name on the Hugging Face Hub such as "amazon/chronos-2".'
        )
    stats = [(folder / file).stat() for file in (_CONFIG, _WEIGHTS)]
    return Files(folder, tuple((s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats))


@cache
def _on_hub(name: str, revision: str | None) -> Files:
    """The Hub is asked once in a process. Its client keeps the files on disk for later ones."""
    download = import_extra("huggingface_hub", "pretrained").hf_hub_download
    try:
        # The client keeps each revision's files in a folder that is named after its commit.
        folder = Path(download(name, _CONFIG, revision=revision)).parent
        download(name, _WEIGHTS, revision=folder.name)
    except Exception as error:  # Which classes it raises depends on the client's version.
        raise OSError(
            f"The checkpoint {name!r} is not a folder, and could not be fetched from the Hugging "
            f"Face Hub ({type(error).__name__}). Check the name and the network. To work offline, "
            f"put its {_CONFIG} and {_WEIGHTS} in a folder, and give that as the checkpoint."
        ) from error
    return _in_folder(folder)
