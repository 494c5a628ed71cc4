"""The bytes that a worker stores and relays. docs/state-format.md describes them."""

from mhui_stream.state.head import HEAD, blank_head, read_progress
from mhui_stream.state.journal import Journal
from mhui_stream.state.relayed import decode_relayed, encode_relayed

__all__ = ["HEAD", "Journal", "blank_head", "decode_relayed", "encode_relayed", "read_progress"]
