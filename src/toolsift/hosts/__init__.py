"""Moves a host's servers behind the gateway, and back."""
