"""The chaos run: seeded faults, then healing, then a check against the providers' own books."""
