"""The backend's own Python environment: which torch suits the machine, and building, checking and removing it."""
