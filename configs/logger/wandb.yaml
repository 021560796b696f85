# @package _global_
logger: {name: wandb}
