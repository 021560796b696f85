# @package _global_
# Errica et al. (2020): a hold-out inside each fold chooses the epoch and any searched settings.
protocol: {name: nested}
