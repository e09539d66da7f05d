from toolsift.config.sections.base import Section


class HttpSettings(Section):
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()
