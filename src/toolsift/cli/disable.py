"""`toolsift disable`"""

from toolsift.cli.common import ConfigOption
from toolsift.cli.editing import Names, switch


def command(names: Names, config: ConfigOption = None) -> None:
    """Switch servers off in the config. Open windows follow."""
    switch(names, config, on=False)
