# @package _global_
# Message passing over any `aggregation=`.
model: {name: mpnn, layer: mpnn}
aggregation: {name: sort}
blank_method: learnable
combine: concat_project
