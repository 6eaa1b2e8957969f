"""Speed measurements. Every figure that is compared comes from the same run."""
