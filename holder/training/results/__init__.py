"""What a run writes when its last fit has ended."""
