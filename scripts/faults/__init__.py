"""The fault harness: real workers on a real broker, faults from a seed, and an audit against a replay."""
