"""The Paint and Takes panels, and the live preview."""
