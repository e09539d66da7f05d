"""Which models the settings ask for, each loaded once for the whole process."""

import logging
import os
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

from toolsift.base.errors import ModelError
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.search.models.embedder import Embedder
from toolsift.search.models.files import (
    BUILT_IN,
    ENGLISH,
    MULTILINGUAL,
    ModelFiles,
    cached_model,
    find_model,
)
from toolsift.search.models.tuning import TUNING

if TYPE_CHECKING:
    from toolsift.search.models.local import LocalReranker

log = logging.getLogger("toolsift")
T = TypeVar("T")

_loaded: dict[tuple[Any, ...], Any] = {}
_loading = threading.Lock()


def chosen(settings: SearchSettings) -> SearchSettings:
    """The settings with each model's name filled in, or None for a model that is off."""
    named = os.environ.get("TOOLSIFT_MODEL", "").strip()
    model = named or settings.model or BUILT_IN
    names = {
        "model": model,
        "multilingual": settings.multilingual or "none",
        "reranker": settings.reranker or "none",
    }
    off = model.lower() == "none"
    return settings.model_copy(
        update={key: None if off or name == "none" else name for key, name in names.items()}
    )


def model_for_other_scripts() -> str:
    """Hundreds of megabytes are fetched only if the config asks, so this raises `ModelError`."""
    if cached_model(MULTILINGUAL) is None:
        raise ModelError(f"set `search.multilingual: {MULTILINGUAL}`, which fetches 480 MB")
    return MULTILINGUAL


def load_embedder(name: str, settings: SearchSettings, on_fetch: Callable[[], None]) -> Embedder:
    """Raises `ModelError`."""
    main = name == settings.model
    if main and settings.base_url:
        from toolsift.search.models.endpoint import EndpointEmbedder

        return _once((settings,), lambda: EndpointEmbedder(name, settings))
    files = _find(name, on_fetch)
    prefixes = (settings.query_prefix, settings.tool_prefix) if main else (None, None)

    from toolsift.search.models.local import LocalEmbedder

    return _once((files, files.version, prefixes), lambda: LocalEmbedder(files, *prefixes))


def load_reranker(name: str, on_fetch: Callable[[], None]) -> "LocalReranker":
    files = _find(name, on_fetch)

    from toolsift.search.models.local import LocalReranker

    return _once((files, files.version), lambda: LocalReranker(files))


def _find(name: str, on_fetch: Callable[[], None]) -> ModelFiles:
    published = ENGLISH if name == BUILT_IN else name

    def announce() -> None:
        purpose = {
            ENGLISH: " (23 MB), which lets search match by meaning",
            MULTILINGUAL: " (480 MB), as `search.multilingual` asks",
        }
        log.warning("Fetching the model %s%s.", published, purpose.get(published, ""))

    files = find_model(published, announce, on_wait=on_fetch)
    return replace(files, name=name, tuning=TUNING) if name == BUILT_IN else files


def _once(key: tuple[Any, ...], load: Callable[[], T]) -> T:
    with _loading:
        if key not in _loaded:
            _loaded[key] = load()
        return cast("T", _loaded[key])
