# @package _global_
trainer: {accelerator: gpu, precision: bf16-mixed}
