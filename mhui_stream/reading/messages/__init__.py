"""Transactions as messages. Every format becomes MessagePack, which one compiled reader takes apart."""

from mhui_stream.reading.messages.decoder import Decoded, MessageDecoder, warm_up
from mhui_stream.reading.messages.encoder import pack_message
from mhui_stream.reading.messages.schema_registry import RegistryUnavailable

__all__ = ["Decoded", "MessageDecoder", "RegistryUnavailable", "pack_message", "warm_up"]
