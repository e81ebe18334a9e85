"""Serving the queue with the GPUs of a Ray cluster."""
