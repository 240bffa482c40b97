"""`python -m gnuradio.blindrx` is the `blindrx` command."""

from .cli import main

if __name__ == "__main__":
    main()
