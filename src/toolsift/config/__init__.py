"""toolsift's own file and each host's, read into one typed model."""

from toolsift.config.chain import refuse_loop
from toolsift.config.load import load_config
from toolsift.config.model import Config

__all__ = ["Config", "load_config", "refuse_loop"]
