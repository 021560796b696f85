# @package _global_
defaults: [/recipe/_peptides_baseline, _self_]
model: {depth: 8, width: 100}
