from brimstone.cli.main import main

main()
