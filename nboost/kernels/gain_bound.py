"""A quick proof that no cut of a feature beats the best split so far. Most features allow one.

Let a and b be D + lambda on the two sides. Their sum s is the same for every cut, and

    left score + right score <= G^2 / s + (G_left - a G / s)^2 s / (a b),

because alpha and bounds on the weights can only lower a score. The test needs no division.
"""

from typing import NamedTuple

from nboost.kernels.intrinsics import fma, load
from nboost.kernels.jit import inline
from nboost.kernels.scan import Node, Run
from nboost.kernels.simd import LANES, any_positive, filled
from nboost.kernels.tree import D, G

_MARGIN = 2.0**-16  # covers rounding, as long as a / b is within this:
_MOST_UNEVEN = 2.0**32


class Hurdle(NamedTuple):
    """A cut must have (G_left - ratio a)^2 > height a b. If `height` is not above 0, any may."""

    height: float
    ratio: float
    both: float  # s
    l2: float
    least_product: float  # a b is raised to this: any less, and a side is too light to be allowed


@inline
def hurdle_for(node: Node, gain: float, has_fine_limbs: bool) -> Hurdle:
    g, l2 = node.sums[G], node.penalty.l2
    both, least = node.sums[D] + 2 * l2, node.penalty.min_denominator + l2
    height = ((gain + node.score) * (1 - _MARGIN) - g / both * g) / both
    is_sound = (0 < both < least * _MOST_UNEVEN) and not has_fine_limbs
    return Hurdle(height if is_sound else 0.0, g / both, both, l2, least * (both - least))


@inline
def may_clear(hurdle: Hurdle, run: Run, extra_g: float, extra_d: float) -> bool:
    """With the extra sums on the left of every cut."""
    if not hurdle.height > 0:
        return True
    height, excess = hurdle.height, filled(0.0)
    for cut in range(0, run.width, LANES):
        left = load(run.sums, D * run.width + cut) + (extra_d + hurdle.l2)
        lean = fma(left, -hurdle.ratio, load(run.sums, G * run.width + cut) + extra_g)
        needed = left * fma(left, -height, height * hurdle.both)
        excess = max(fma(lean, lean, -max(needed, height * hurdle.least_product)), excess)
    return any_positive(excess)
