"""Results as others meet them: the message, frames, exports and text."""
