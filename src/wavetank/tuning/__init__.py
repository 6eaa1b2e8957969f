"""The search for a problem's best parameters, on this machine or a cluster."""
