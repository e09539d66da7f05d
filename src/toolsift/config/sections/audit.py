from pydantic import Field

from toolsift.config.sections.base import Section


class AuditSettings(Section):
    enabled: bool = True
    keep_days: float = Field(default=90, gt=0)
