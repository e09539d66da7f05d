from toolsift.cli.main import main

main()
