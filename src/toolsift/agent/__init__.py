"""The agent loop, its strategies, and one adapter for each provider."""
