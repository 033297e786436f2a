"""What a run shows: its HTML page, and its W&B workspaces."""
