"""The Paint tab, and what it draws over the viewport."""
