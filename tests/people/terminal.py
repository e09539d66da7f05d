"""Runs toolsift with a real terminal as its input."""

import os
import subprocess
import sys

import pytest


def at_terminal(words, typed):
    keyboard, terminal = pytest.importorskip("pty").openpty()
    try:
        os.write(keyboard, typed.encode())
        command = [sys.executable, "-m", "toolsift", *words]
        return subprocess.run(command, stdin=terminal, capture_output=True, text=True, check=True)
    finally:
        os.close(keyboard)
        os.close(terminal)
