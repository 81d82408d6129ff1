"""Two of the processor's instructions, for which numba has no names."""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import int64, void
from numba.core import cgutils
from numba.extending import intrinsic


def _popcount(_: Any, word: Any) -> Any:
    return int64(word), lambda context, builder, signature, args: builder.ctpop(args[0])


def _prefetch(_: Any, words: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(words)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        reading_data = [cgutils.int32_t(each) for each in (0, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(prefetch, [address, *reading_data])

    return void(words, int64), generate


popcount: Any = intrinsic(_popcount)
prefetch: Any = intrinsic(_prefetch)
