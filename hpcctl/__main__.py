from hpcctl.commands.root import main

main()
