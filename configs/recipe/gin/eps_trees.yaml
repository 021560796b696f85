# @package _global_
recipe: Table 2
model: {jumping_knowledge: cat_project}
