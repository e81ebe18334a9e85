"""The Material tab."""
