"""`python run.py ARGS` is the same program as the installed `hdsa ARGS`."""

from hdsa.cli import main

if __name__ == "__main__":
    main()
