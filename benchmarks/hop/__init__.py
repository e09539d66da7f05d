"""The server, the clients and the peer that benchmarks/gateway.py puts around a hop."""
