"""The `toolsift` command. A host's plain `serve` starts without the command line's libraries."""

import gc
import sys


def main() -> None:
    if sys.argv[1:2] == ["serve"]:
        from toolsift.server.shared.relay import Options, relay

        if options := Options.parse(sys.argv[1:]):
            if "--shared" in sys.argv:
                relay(options)
            gc.disable()  # As `process.run` does, but before its imports.
            from toolsift.cli.setup import exit_on_error, set_up_process
            from toolsift.server.process import run_stdio

            set_up_process()
            with exit_on_error():
                run_stdio(options.config, options.catalog, read_only=options.read_only)
            return
    from toolsift.cli import main

    main.main()


if __name__ == "__main__":
    main()
