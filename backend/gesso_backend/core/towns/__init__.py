"""What the town job and its model share."""
