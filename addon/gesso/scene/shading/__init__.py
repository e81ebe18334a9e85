"""Reading and editing materials."""
