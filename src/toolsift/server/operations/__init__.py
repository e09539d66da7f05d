"""What an operator needs of a gateway on HTTP: probes, metrics, traces, logs and reload."""
