"""Bytes in and out: messages, files, results and stored state."""
