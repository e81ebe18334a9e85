"""What the furnish job and its model share."""
