"""`python -m q3bsp`."""

from q3bsp.cli.main import main

if __name__ == "__main__":
    main()
