"""What every layer may need, and that knows nothing of GPUs."""
