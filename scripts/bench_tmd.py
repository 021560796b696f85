"""Time tmd_matrix on a TU dataset, beside the plain recursive version on a sample of the same pairs.

python scripts/bench_tmd.py MUTAG NCI1 --depth 3
"""

import argparse
import time

import numpy as np

from holder.data.sources.tu import load_tu
from holder.distances import tmd_matrix
from holder.distances.tmd_plain import plain_tmd
from holder.stability.distortion import sample_pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["MUTAG"], help="TU datasets")
    parser.add_argument("--depth", type=int, default=3)
    parser.add_argument("--jobs", type=int, help="threads (default: all cores)")
    parser.add_argument("--graphs", type=int, default=600, help="a larger dataset is sampled down to this")
    parser.add_argument("--sample", type=int, default=100, help="pairs for the plain version")
    args = parser.parse_args()

    print("| dataset | pairs | seconds | CPU seconds | pairs a CPU second | plain | ratio | largest difference |")
    print("|---" * 8 + "|")
    for name in args.names:
        store = load_tu(name).store
        graphs = [store.graph(place) for place in np.random.default_rng(0).permutation(len(store))[: args.graphs]]
        tmd_matrix(graphs[:10], depth=args.depth)  # compiles

        wall, cpu = time.perf_counter(), time.process_time()
        matrix = tmd_matrix(graphs, depth=args.depth, jobs=args.jobs)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu

        sample = sample_pairs(len(graphs), args.sample, np.random.default_rng(0))
        start = time.process_time()
        plain = np.array([plain_tmd(graphs[i], graphs[j], depth=args.depth) for i, j in sample])
        plain_rate = len(sample) / (time.process_time() - start)

        pairs = len(graphs) * (len(graphs) - 1) // 2
        difference = np.abs(matrix[tuple(sample.T)] - plain).max()
        print(
            f"| {name}, {len(graphs):,} of {len(store):,} graphs | {pairs:,} | "
            f"{wall:.2f} | {cpu:.2f} | {pairs / cpu:,.0f} | {plain_rate:,.1f} "
            f"| {pairs / cpu / plain_rate:,.0f} | {difference:.1e} |"
        )


if __name__ == "__main__":
    main()
