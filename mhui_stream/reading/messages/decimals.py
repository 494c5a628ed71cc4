"""Java's BigDecimal, as Kafka Connect and Confluent's Protobuf write it."""

from decimal import Decimal

_LONGEST = 64


def unscaled_decimal(unscaled: bytes, scale: int) -> Decimal | bytes:
    """From big-endian two's complement. One too long to be an amount stays bytes, which no amount can be."""
    if len(unscaled) > _LONGEST or abs(scale) > _LONGEST:
        return unscaled
    return Decimal(f"{int.from_bytes(unscaled, signed=True)}e{-scale}")
