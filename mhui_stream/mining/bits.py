"""Processor instructions that Numba does not expose, with plain stand-ins for when the JIT is off."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

signed = cast(Callable[[Any], int], np.int64)
"""In a kernel, `int` leaves an unsigned number unsigned, and a constant gets callees compiled just for it."""
unsigned = cast(Callable[[Any], int], np.uint64)
"""An index of this type needs no check for being negative."""

if TYPE_CHECKING or numba.config.DISABLE_JIT:

    def count_bits(word: Any) -> int:
        """How many of a 64-bit word's bits are set."""
        return (int(word) % 2**64).bit_count()

    def lowest_bit(word: Any) -> int:
        """The place of the lowest set bit of a word that is not zero."""
        return (int(word) & -int(word)).bit_length() - 1

    def prefetch(array: Any, index: Any) -> None:
        """Start to load an element into the cache. The index may be out of range."""

else:

    @intrinsic
    def count_bits(_, word):
        return numba.int64(word), lambda context, builder, signature, values: builder.ctpop(values[0])

    @intrinsic
    def lowest_bit(_, word):
        def generate(context, builder, signature, values):
            return builder.cttz(values[0], cgutils.true_bit)

        return numba.int64(word), generate

    @intrinsic
    def prefetch(_, array, index):
        def generate(context, builder, signature, values):
            data = context.make_array(array)(context, builder, values[0]).data
            address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
            options = [cgutils.int32_t(option) for option in (0, 3, 1)]  # read, keep near, data
            kind = ir.FunctionType(ir.VoidType(), [address.type, *(option.type for option in options)])
            function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            builder.call(function, [address, *options])

        return numba.void(array, numba.int64), generate
