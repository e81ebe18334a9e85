"""Devices, memory and downloads, for any family of models."""
