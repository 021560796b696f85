title: Pairs of graphs that each test and each untrained model separates
settings: {measure: "holder.studies.measurements.wl:separated_pairs", width: 16, depth: 4}
rows:
  1-WL: {method: 1-wl}
  SortMPNN: {method: sortmpnn}
  MGNN: {method: mgnn}
  LGNN: {method: lgnn}
  3-WL: {method: 3-wl}
  FGNN: {method: fgnn}
  ESAN, ego: {method: esan, policy: ego, width: 8}
  ESAN, ego_plus: {method: esan, policy: ego_plus, width: 8}
  ESAN, node_deleted: {method: esan, policy: node_deleted, width: 8}
  ESAN, edge_deleted: {method: esan, policy: edge_deleted, width: 8}
columns:
  graph8c: {graphs: graph8c}
  graph8c beyond 1-WL: {graphs: graph8c, value: beyond_1wl}
  CSL: {graphs: csl, seconds: 1}
  SR16: {graphs: sr16, seconds: 1}
  SR25: {graphs: sr25, seconds: 1}
  BREC: {graphs: brec, seconds: 30}
  BREC beyond 3-WL: {graphs: brec, seconds: 30, value: beyond_3wl}
digits: 0
goal: match
published:
  1-WL: {graph8c: 61787974, BREC: 0}
  3-WL: {SR16: 0, SR25: 0, BREC: 270}
quick: {graphs: sr16}
figure: holder.studies.figures.wl:draw
fetch: ["holder.studies.measurements.wl:fetch_sets"]
notes:
  - >-
    The sets have 61,788,286 pairs (graph8c), 45 (CSL), 1 (SR16), 105 (SR25) and 400 (BREC). A column "beyond" a test
    counts only the pairs that the test cannot separate.
  - >-
    Models have one random initialisation, in float64. A pair is separated when it is 1,000 times further apart than
    any graph is from its relabelled copy, and at least 1e-10 apart, relative to the largest entry.
  - ESAN is DS over sort layers, with ego nets of radius 2.
