"""The table of image recovery methods."""

from cs_recovery.images.auto import Auto
from cs_recovery.images.base import Method
from cs_recovery.images.filters import Gaussian, Lowpass, Median, Zero
from cs_recovery.images.lasso import Lasso

METHODS: dict[str, type[Method]] = {
    "auto": Auto,
    "lasso": Lasso,
    "lowpass": Lowpass,
    "gaussian": Gaussian,
    "median": Median,
    "zero": Zero,
}
