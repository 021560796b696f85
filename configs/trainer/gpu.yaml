# @package _global_
trainer: {accelerator: gpu}
