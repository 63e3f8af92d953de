"""`python -m edithero_data` is the `edithero` command."""

from edithero_data.cli import main

if __name__ == "__main__":
    main(prog_name="edithero")
