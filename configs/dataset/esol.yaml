# @package _global_
# MoleculeNet's ESOL (Delaney 2004), with the defaults of any user's file.
defaults: [file, _self_]
dataset: {name: ESOL, chirality: cip, targets: [measured log solubility in mols per litre]}
