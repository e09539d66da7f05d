"""The log on stderr, as text or as one JSON object a line."""

import logging
import sys
from datetime import UTC, datetime
from typing import Literal

from toolsift.base.jsonvalue import compact
from toolsift.base.masking import Masker
from toolsift.catalog.hidden import strip_hidden

LogFormat = Literal["text", "json"]

request_log = logging.getLogger("toolsift.requests")
"""One record a request, with its facts as `fields`. Only the JSON log has them."""


def start_logging(form: LogFormat, masker: Masker) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json(masker) if form == "json" else _Text(masker))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("toolsift").setLevel(logging.INFO)
    request_log.setLevel(logging.INFO if form == "json" else logging.WARNING)


class _Text(logging.Formatter):
    def __init__(self, masker: Masker) -> None:
        super().__init__("toolsift: %(message)s")
        self._masker = masker

    def format(self, record: logging.LogRecord) -> str:
        return strip_hidden(self._masker.text(super().format(record)))


class _Json(logging.Formatter):
    def __init__(self, masker: Masker) -> None:
        super().__init__()
        self._masker = masker

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC)
        line = {
            "time": moment.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._masker.text(record.getMessage()),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self._masker.text(self.formatException(record.exc_info))
        return compact(line)
