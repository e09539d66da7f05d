"""The `toolsift` command. A relay starts before the command line's libraries would have loaded."""

import sys


def main() -> None:
    if "--shared" in sys.argv:
        from toolsift.server.shared.relay import Options, relay

        if options := Options.parse(sys.argv[1:]):
            relay(options)
            sys.argv[1:] = options.arguments()
    from toolsift.cli import main

    main.main()


if __name__ == "__main__":
    main()
