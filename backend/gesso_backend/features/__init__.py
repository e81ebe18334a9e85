"""One folder for each kind of job. Blender imports each spec.py, which therefore needs numpy alone."""
