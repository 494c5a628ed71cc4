"""Finds the product combinations that earn the most, exactly, over sliding windows."""
