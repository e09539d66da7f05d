"""Who may use the gateway over HTTP, and how much."""


class Rejected(Exception):
    """A credential that does not admit its bearer. The message never quotes it."""

    def __init__(self, message: str, error: str = "invalid_token") -> None:
        super().__init__(message)
        self.error = error
        """As RFC 6750 names it."""


class Unverifiable(Exception):
    """The credential may be good, but what would tell cannot be reached."""
