"""The `hpcctl` command, in a checkout."""

from hpcctl.commands.root import main

if __name__ == "__main__":
    main()
