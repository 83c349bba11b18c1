"""`python -m ocojax`."""

from ocojax.cli import main

if __name__ == "__main__":
    main()
