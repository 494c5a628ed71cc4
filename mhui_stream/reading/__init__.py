"""Transactions from files and messages, over one statement of their rules."""
