"""Serves one of the demo's servers on stdio: `python -m toolsift.demo.servers shop`."""

import gc
import sys
from importlib import import_module

gc.disable()  # Importing the SDK makes many objects and no garbage.
server = import_module(f"toolsift.demo.servers.{sys.argv[1]}").server
gc.freeze()
gc.enable()
server.run()
