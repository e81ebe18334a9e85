"""Choosing the views of a job."""
