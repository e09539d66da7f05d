"""Search for programs that may block: lint, evaluation and rewriting."""

from toolsift.catalog import Catalog
from toolsift.config.sections.search import SearchSettings
from toolsift.retrieval.index import Index
from toolsift.retrieval.loading import CatalogModels
from toolsift.store.interface import Store

__all__ = ["Index", "build_index"]


def build_index(
    catalog: Catalog, settings: SearchSettings | None = None, store: Store | None = None
) -> Index:
    """Returns once every tool is embedded. Without a usable model it searches by words alone."""
    index = Index(catalog)
    models = CatalogModels(index, settings or SearchSettings(), store)
    models.patient = True
    try:
        for job in models.start():
            job.done.wait()
    except KeyboardInterrupt:
        models.close()
        raise
    return index.using(models)
