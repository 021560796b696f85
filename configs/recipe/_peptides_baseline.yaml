# @package _global_
recipe: Table 4, after Tönshoff et al. (2023)
model: {readout: mean, dropout: 0.1, residual_first: true}
