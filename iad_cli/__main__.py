from iad_cli.cli.app import main

main()
