task: ranking
metrics:
  ndcg: {k: 10}
  mrr:
  recall_at_k: {k: 10}
slices: [length]
intervals: {level: 0.95}
gates:
  - {metric: ndcg, better_by: 0}
  - {metric: ndcg, each: length, no_worse_than: 0.02}
