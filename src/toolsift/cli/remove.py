"""`toolsift remove`"""

from toolsift.cli.common import ConfigOption
from toolsift.cli.editing import Names, save
from toolsift.config.edit import ConfigFile
from toolsift.config.load import find_config


def command(names: Names, config: ConfigOption = None) -> None:
    """Take servers out of the config. Open windows follow."""
    file = ConfigFile(config or find_config())
    for name in dict.fromkeys(names):
        file.remove(name)
    save(file, f"Removed {', '.join(names)} from {file.path}.")
