"""Runs mhui-stream beside its peers, checks that the answers are equal, and prints ratios."""
