"""What a run stores: its folder, records and checkpoints."""
