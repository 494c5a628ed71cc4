"""The Faust app: the worker's membership of its group, its fetches, and its tables with their recovery."""
