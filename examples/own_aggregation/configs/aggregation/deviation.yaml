# @package _global_
# Gives the class the short name aggregation=deviation. _reset clears the options of the aggregation that it replaces.
defaults: [_reset, _self_]
aggregation:
  name: deviation.DeviationAggregation
  options: {with_max: true}
