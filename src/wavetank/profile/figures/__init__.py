"""Turns an ended launch into a profile: `assemble` joins the counts of `exact` to the replay of `modelled`."""
