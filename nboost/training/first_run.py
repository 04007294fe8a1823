"""Which kernels a first fit leaves to another core: some of those that it needs last."""

from nboost.kernels.ahead import compile_ahead
from nboost.kernels.bin_search import scan_feature
from nboost.kernels.grower import grow
from nboost.kernels.histogram import build_dense, build_uniform
from nboost.kernels.leaves import store_tree
from nboost.kernels.line_search import keep_failures
from nboost.kernels.probe import loss_changes, probe_leaves
from nboost.kernels.rows import derive, quantise_plain
from nboost.losses import Loss
from nboost.training.config import Config


def prepare_kernels(config: Config, loss: Loss) -> None:
    if config.device == "cuda" or config.tree_method == "exact":
        return
    build = build_uniform if loss.is_squared_error or not config.rule.split[0] else build_dense
    growth = scan_feature, derive, quantise_plain, build, grow
    checks = () if loss.is_quadratic else (loss_changes, probe_leaves, keep_failures)
    compile_ahead(*growth, *checks, store_tree)
