"""What the networks share. Bundles carry these files, so they import only torch, NumPy and each other."""
