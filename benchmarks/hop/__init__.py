"""The server, the clients and the peer that the benchmarks put around a hop."""
