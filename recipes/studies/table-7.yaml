# effnet study table-7 --data PATH
title: "Table 7, Figures 7 and 8: four ways to scale B0 to the same cost"
small: {recipe: proxy/small-36}
series:  # The middle points, at half the cost, are ours: the paper plots its own without printing them.
  - {name: Depth, depth: [1, 2, 4]}
  - {name: Width, width: [1, 1.4, 2]}
  - {name: Resolution, resolution: [1, 1.4, 2]}
  - {name: Compound, depth: [1, 1.2, 1.4], width: [1, 1.1, 1.2], resolution: [1, 1.15, 1.3]}
labels: false
maps: 4
source: arXiv:1905.11946v5, table 7
published:  # [label, top-1, GMACs]
  - {name: Depth, points: [&base [B0, 77.3, 0.4], [d=4, 79.0, 1.8]]}
  - {name: Width, points: [*base, [w=2, 78.9, 1.8]]}
  - {name: Resolution, points: [*base, [r=2, 79.1, 1.9]]}
  - {name: Compound, points: [*base, [d=1.4 w=1.2 r=1.3, 81.1, 1.8]]}
