# @package _global_
defaults: [mpnn, _self_]
model: {name: fswmpnn}
aggregation: {name: fsw}
blank_method: null
