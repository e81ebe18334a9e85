"""One module for each kind of request, with a function `run`."""
