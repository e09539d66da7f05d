from toolsift.config.sections.base import Section


class SearchSettings(Section):
    model: str | None = None
    """A hub name or a folder; `none` searches by words alone."""
    learn: bool = True
