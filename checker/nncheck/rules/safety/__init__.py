"""The proofs that a fix needs to be safe. Each says no wherever it is in doubt."""
