"""The Paint and Takes panels."""
