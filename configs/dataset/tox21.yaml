# @package _global_
# MoleculeNet's Tox21, with the defaults of any user's file.
defaults: [file, _self_]
dataset:
  name: Tox21
  chirality: cip
  targets: [NR-AR, NR-AR-LBD, NR-AhR, NR-Aromatase, NR-ER, NR-ER-LBD, NR-PPAR-gamma, SR-ARE, SR-ATAD5, SR-HSE, SR-MMP, SR-p53]
