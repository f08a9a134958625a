"""NumPy's scalar types as casts in kernels, where they are simply machine integers and floats.

A cast also keeps numba from compiling a routine anew for each literal or integer width.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

i32 = cast(Callable[[Any], int], np.int32)
i64 = cast(Callable[[Any], int], np.int64)
u64 = cast(Callable[[Any], int], np.uint64)  # as an index, it skips the test for negative ones
f32 = cast(Callable[[Any], float], np.float32)
