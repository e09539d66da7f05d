"""Writes config files for tests."""

import json

from toolsift.config import load_config


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def servers_of(path, content):
    return load_config(put(path, content)).servers
