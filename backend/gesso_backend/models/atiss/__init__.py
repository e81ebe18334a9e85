"""After ATISS (Paschalidou et al., NeurIPS 2021): a transformer that adds one piece of furniture at a time."""
