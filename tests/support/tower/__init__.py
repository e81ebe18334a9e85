"""A whole kind of job outside Gesso's packages: a tower of boxes. CONTRIBUTING.md walks through it."""
