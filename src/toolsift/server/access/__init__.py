"""Who may use the gateway over HTTP, and how much."""
