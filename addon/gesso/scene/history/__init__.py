"""Takes: the results that materials and generated objects keep."""
