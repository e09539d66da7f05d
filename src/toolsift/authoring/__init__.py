"""For the authors of servers: lint, rewrite, check, evaluate and report."""
