# @package _global_
defaults: [/recipe/_peptides_baseline, _self_]
model: {depth: 8, width: 160, norm: null, activation: null, mlp_norm: null, mlp_activation: gelu, mlp_dropout: true}
