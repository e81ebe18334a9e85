"""Generating a town: its ground plan, and a blockout that is traced from that."""
