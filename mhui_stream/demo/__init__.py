"""The demo: an invented shop, and the local services that mine its sales."""
