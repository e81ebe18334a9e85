"""Checks of quality, each on assets that the tests make and on other people's files, where those are at hand."""
