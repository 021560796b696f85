# @package _global_
defaults: [/recipe/_peptides_baseline, _self_]
model: {depth: 10, width: 145, norm: null, activation: null, mlp_norm: null, mlp_activation: gelu, mlp_dropout: true}
