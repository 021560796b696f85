# @package _global_
defaults: [/recipe/_peptides_baseline, _self_]
model: {depth: 6, width: 235, norm: null, activation: gelu}
