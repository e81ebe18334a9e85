"""The figures in the docs. Run with `python build.py bench`."""
