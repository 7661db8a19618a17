"""`python -m cbsel` is the command line too."""

from cbsel.cli.main import main

if __name__ == "__main__":
    main()
