# @package _global_
# MoleculeNet's BBBP (Martins et al. 2012), with the defaults of any user's file.
defaults: [file, _self_]
dataset: {name: BBBP, chirality: cip, targets: [p_np]}
