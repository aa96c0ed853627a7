"""Where pretrained weights are. Only `fetch` uses the network, and nothing here loads torch."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, ValidationError

from fedmarker.errors import FedmarkerError, LocalError

FOLDER = "folder"
_STORE = "FEDMARKER_WEIGHTS"
"""Names a folder with one sub-folder per timm name. It is searched before the hub's cache."""
_FILES = ("config.json", "model.safetensors")
_NAME = re.compile(r"(?:hf[-_]hub:)?(?:timm/)?([a-z0-9_]{1,40}\.\w(?:[\w-]{0,50}\w)?)", re.ASCII)


class Folder(str):
    """The word `folder`, with a path that only this process knows.

    It is compared and serialized as the word, so no offer or model file can hold the path.
    """

    path: Path

    @classmethod
    def at(cls, path: Path) -> Self:
        folder = cls(FOLDER)
        folder.path = path
        return folder


class Normalisation(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class _Config(BaseModel):
    architecture: str
    pretrained_cfg: Normalisation


class Weights(NamedTuple):
    file: Path
    normalisation: Normalisation


def timm_name(text: str) -> str | None:
    """Without the prefix that the hub's pages show; None if it is no name."""
    match = _NAME.fullmatch(text)
    return match[1] if match else None


def locate(source: str, architecture: str) -> Weights:
    """`source` is a `Folder`, or the name of weights that this machine has."""
    config_file, file = _folder_files(source) if source == FOLDER else _fetched_files(source)
    try:
        config = _Config.model_validate_json(config_file.read_bytes())
    except ValidationError as error:
        raise LocalError(
            "bad_weights",
            f"{config_file} is not the config of a timm model for RGB images. It must hold "
            "`architecture`, and `pretrained_cfg` with three values each of `mean` and `std`.",
        ) from error
    if config.architecture != architecture:
        raise LocalError(
            "bad_weights",
            f"{config_file} describes a {config.architecture}, but the study's network is a "
            f"{architecture}. Change `network` or `pretrained`.",
        )
    return Weights(file, config.pretrained_cfg)


def fetch(name: str) -> Path:
    """Download into the Hugging Face cache. Returns the folder that holds the files."""
    from huggingface_hub import hf_hub_download

    try:
        paths = [hf_hub_download(f"timm/{name}", file, token=False) for file in _FILES]
    except Exception as error:  # the client's errors, and its HTTP library's, share no base
        raise FedmarkerError(
            f"Could not download timm/{name} from Hugging Face ({type(error).__name__}). Check the "
            "name, the connection and the free disk space. Or fetch it on another machine with "
            f"--out FOLDER, copy that folder here, and set {_STORE} to its path."
        ) from error
    return Path(paths[0]).parent


def export(name: str, store: Path) -> Path:
    """Fetch, and copy into a folder that can be carried to an offline machine."""
    fetched = fetch(name)
    (store / name).mkdir(parents=True, exist_ok=True)
    for file in _FILES:
        shutil.copyfile(fetched / file, store / name / file)
    return store / name


def _folder_files(source: str) -> list[Path]:
    if not isinstance(source, Folder):
        raise FedmarkerError(f"Write `pretrained` as the folder's path, such as ./{FOLDER}.")
    return _files_in(source.path)


def _files_in(folder: Path) -> list[Path]:
    paths = [folder / file for file in _FILES]
    if missing := [path.name for path in paths if not path.is_file()]:
        raise LocalError(
            "no_weights",
            f"There is no {' or '.join(missing)} in {folder.absolute()}. `pretrained` needs "
            "a folder with a timm model's config.json and model.safetensors. Convert .bin and "
            ".pth files first: they can run code, so they are not read.",
        )
    return paths


def _fetched_files(name: str) -> list[Path]:
    store = os.environ.get(_STORE)
    if store and (folder := Path(store).expanduser() / name).is_dir():
        return _files_in(folder)

    from huggingface_hub import try_to_load_from_cache

    found = (try_to_load_from_cache(f"timm/{name}", file) for file in _FILES)
    paths = [Path(path) for path in found if isinstance(path, str)]
    if len(paths) < len(_FILES):
        searched = f", nor in {_STORE} ({store})" if store else ""
        raise LocalError(
            "no_weights",
            f"The pretrained weights {name} are not in this user's Hugging Face cache{searched}. "
            f"Download them with: fedmarker weights fetch {name}",
        )
    return paths
