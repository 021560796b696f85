# @package _global_
defaults: [/recipe/_peptides_baseline, _self_]
model: {depth: 10, width: 95}
