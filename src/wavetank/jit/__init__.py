"""From value graphs to machine code for this computer. Nothing here knows about GPUs."""
