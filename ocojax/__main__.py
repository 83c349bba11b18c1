"""`python -m ocojax`."""

from ocojax.cli import run

if __name__ == "__main__":
    run()
