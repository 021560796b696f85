# @package _global_
# Xu et al. (2019), as in Table 3: the best epoch of the folds' mean validation curve. There is no test set.
protocol: {name: xu, select: best, patience: null}
