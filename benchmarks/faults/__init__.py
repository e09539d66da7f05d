"""Calls through a real gateway whose upstreams crash, hang, flood and change their lists."""
