"""Tools, their cards and the immutable catalog that holds them."""

from toolsift.catalog.card import Card
from toolsift.catalog.catalog import Catalog, Server
from toolsift.catalog.snapshot import read_catalog, snapshot_of
from toolsift.catalog.tool import Tool

__all__ = ["Card", "Catalog", "Server", "Tool", "read_catalog", "snapshot_of"]
