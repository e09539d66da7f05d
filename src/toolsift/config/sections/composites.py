from toolsift.config.sections.base import Section


class CompositeSettings(Section):
    description: str
