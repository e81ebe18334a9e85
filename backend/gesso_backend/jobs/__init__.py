"""One module for each kind of request, with `run(request, models, reporter)`."""
