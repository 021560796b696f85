title: "Graph alignment with no training: holder's default search on published benchmarks"
settings: {measure: "holder.studies.measurements.networks:benchmark"}
rows:
  yeast +5%: &yeast {graphs: yeast, noise: 0.05, pairs: 1, seconds: 12}
  yeast +10%: {<<: *yeast, noise: 0.1}
  yeast +15%: {<<: *yeast, noise: 0.15}
  yeast +20%: {<<: *yeast, noise: 0.2}
  yeast +25%: {<<: *yeast, noise: 0.25}
  ER, noise 0.25: &er {graphs: erdos_renyi, noise: 0.25, pairs: 10, seconds: 60}
  ER, noise 0.3: {<<: *er, noise: 0.3}
  netscience, noise 0.1: &netscience
    {graphs: netscience, noise: 0.1, pairs: 3, baselines: [degree_profiles, convex, centre], seconds: 20}
  netscience, noise 0.2: {<<: *netscience, noise: 0.2}
  euroroad, noise 0.1: &euroroad {graphs: euroroad, noise: 0.1, pairs: 3, baselines: [degree_profiles], seconds: 80}
  euroroad, noise 0.2: {<<: *euroroad, noise: 0.2}
columns:
  edges kept: {value: edges}
  nodes right, %: {}
  edges kept by the true mapping: {value: true_edges}
  edges kept by SciPy's FAQ: {value: baseline_edges}
  CPU seconds a pair: {value: seconds}
cells:
  yeast +5%: &no_baseline {edges kept by SciPy's FAQ: null}
  yeast +10%: *no_baseline
  yeast +15%: *no_baseline
  yeast +20%: *no_baseline
  yeast +25%: *no_baseline
  ER, noise 0.25: *no_baseline
  ER, noise 0.3: *no_baseline
digits: 1
percent: false
goal: max
baseline: false
published:
  yeast +5%: {edges kept: 8323, "nodes right, %": 84.2}
  yeast +10%: {edges kept: 8317, "nodes right, %": 82.6}
  yeast +15%: {edges kept: 8289, "nodes right, %": 78.0}
  yeast +20%: {edges kept: 8300, "nodes right, %": 77.0}
  yeast +25%: {edges kept: 8306, "nodes right, %": 76.1}
  ER, noise 0.25: {edges kept: 742, "nodes right, %": 85}
  ER, noise 0.3: {edges kept: 638, "nodes right, %": 52}
  netscience, noise 0.1: {edges kept: 824, "nodes right, %": 65.4}
  netscience, noise 0.2: {edges kept: 724, "nodes right, %": 57.0}
  euroroad, noise 0.1: {edges kept: 1213, "nodes right, %": 63.5}
  euroroad, noise 0.2: {edges kept: 970, "nodes right, %": 15.4}
quick: {pairs: 1, time_limit: 1, baselines: [degree_profiles]}
figure: holder.studies.figures.alignment:draw_benchmarks
fetch: ["holder.studies.measurements.networks:fetch_networks"]
notes:
  - >-
    A published value is the best of any method in Lelarge's tables (arXiv:2510.03086, as its repository gives them).
    That is FAQ from the convex relaxation on yeast, but for the edges at +20%, and a trained chain of FGNNs elsewhere.
  - >-
    Yeast has 1,004 nodes and 8,323 edges, and its copies with added edges are the published ones. ER is Erdős-Rényi,
    with 500 nodes and mean degree 4. Other copies than yeast's are drawn here, so the published ones are other draws,
    in which the true mapping keeps some edges more or fewer. Ours are means of 10 pairs for ER, and of 3 for netscience
    and euroroad. The second graph is always relabelled.
  - >-
    SciPy's FAQ starts from degree profiles. On netscience it is the best of that, 50 Frank-Wolfe steps on the convex
    relaxation, and the centre.
