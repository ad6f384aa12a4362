from polcli.commands.main import main

main()
