"""Assembly as text: statements that keep their spelling, and know the instructions that they stand for."""
