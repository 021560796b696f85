# @package _global_
logger: {name: csv}
