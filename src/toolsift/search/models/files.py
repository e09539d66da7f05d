"""Finds a model's files: in a folder, in the hub's cache, or by fetching them once."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolsift.base.errors import InputError, ModelError
from toolsift.base.files import parse_json, read_text

BUILT_IN = "built-in"
"""The default: `ENGLISH`, tuned for tools."""
ENGLISH = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PINNED = {
    ENGLISH: ("751bff37182d3f1213fa05d7196b954e230abad9", "onnx/model_quantized.onnx"),
    MULTILINGUAL: ("e8f8c211226b894fcb81acc59f3b34ba3efd5f42", "model.safetensors"),
}
"""The revision and the weights that were measured. Any other model follows its main branch."""

# In order of preference. Eight-bit weights take a third of the memory and rank as well.
_WEIGHTS = (
    "onnx/model_quantized.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model.onnx",
    "model.safetensors",
)
_SETTINGS = (
    "config.json",
    "modules.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "tokenizer.json",
)
_HUB_TIMEOUT = 5


@dataclass(frozen=True, slots=True)
class ModelFiles:
    name: str
    folder: Path
    weights: Path
    tuning: Path | None = None
    """What to change in the weights as they are loaded."""

    @property
    def version(self) -> str:
        """A hub snapshot is named by its commit; a folder's weights may be replaced in place."""
        if self.folder.parent.name == "snapshots":
            return f"{self.folder.name[:12]}/{self.weights.name}"
        stat = self.weights.stat()
        return f"{stat.st_size}-{stat.st_mtime_ns}"

    def settings(self, file: str) -> Any:
        """A JSON file of the model, or an empty object if it has none."""
        path = self.folder / file
        try:
            return parse_json(read_text(path), str(path)) if path.exists() else {}
        except InputError as error:
            raise ModelError(str(error)) from error


def find_model(
    name: str, on_download: Callable[[], None], on_wait: Callable[[], None]
) -> ModelFiles:
    """Touches the network only if the model is not on this machine, and calls `on_wait` first."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        return _files_in(name, folder) or _incomplete(name)
    if folder.is_absolute() or name.startswith((".", "~")):
        raise ModelError(f"the model folder {name} does not exist")
    if files := cached_model(name):
        return files
    on_wait()
    return _files_in(name, _fetch(name, on_download)) or _incomplete(name)


def _files_in(name: str, folder: Path) -> ModelFiles | None:
    weights = next((folder / file for file in _WEIGHTS if (folder / file).is_file()), None)
    complete = weights and (folder / "tokenizer.json").is_file()
    return ModelFiles(name, folder, weights) if weights and complete else None


def _incomplete(name: str) -> ModelFiles:
    raise ModelError(f"{name} needs a tokenizer.json and one of {', '.join(_WEIGHTS)}")


def hub_cache() -> Path:
    """The hub's documented layout, read directly: importing its client costs 15 MB."""
    if cache := os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE"):
        return Path(os.path.expandvars(cache)).expanduser()
    home = (
        os.environ.get("HF_HOME") or f"{os.environ.get('XDG_CACHE_HOME', '~/.cache')}/huggingface"
    )
    return Path(os.path.expandvars(home)).expanduser() / "hub"


def cached_model(name: str) -> ModelFiles | None:
    repository = hub_cache() / f"models--{name.replace('/', '--')}"
    try:
        revision = PINNED[name][0] if name in PINNED else (repository / "refs/main").read_text()
    except (OSError, ValueError):
        return None
    return _files_in(name, repository / "snapshots" / revision.strip())


def _fetch(name: str, on_download: Callable[[], None]) -> Path:
    from huggingface_hub import HfApi, hf_hub_download

    revision, weights = PINNED.get(name, (None, None))
    try:
        entries = HfApi().model_info(name, revision=revision, timeout=_HUB_TIMEOUT).siblings
        listed = {entry.rfilename for entry in entries or ()}
        weights = weights or next((file for file in _WEIGHTS if file in listed), None)
        if weights is None:
            _incomplete(name)
        on_download()
        # The weights come last, so a snapshot that has them is whole.
        for file in (*_SETTINGS, f"{weights}_data", weights):
            if file in listed:
                path = hf_hub_download(
                    name, file, revision=revision, cache_dir=hub_cache(), etag_timeout=_HUB_TIMEOUT
                )
    except ModelError:
        raise
    except Exception as error:  # The client raises its own errors, httpx's and the system's.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ModelError(f"{name} could not be fetched ({reason})") from error
    return Path(path).parents[str(weights).count("/")]
