"""What a finished search reports."""
