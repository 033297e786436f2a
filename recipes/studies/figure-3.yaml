# effnet study figure-3 --data PATH
title: "Figure 3: width, depth and resolution alone"
series:
  - {name: Width, panel: width, width: [1, 1.4, 1.8, 2.6, 3.8, 5]}
  - {name: Depth, panel: depth, depth: [1, 2, 3, 4, 6, 8]}
  - {name: Resolution, panel: resolution, resolution: [1, 1.3, 1.5, 1.7, 1.9, 2.2, 2.5]}
source: arXiv:1905.11946v5, table 7. The figure's other points are not printed; each curve flattens near 80
published:  # [label, top-1, GMACs]
  - {name: Width, panel: width, points: [[B0, 77.3, 0.4], [w=2, 78.9, 1.8]]}
  - {name: Depth, panel: depth, points: [[B0, 77.3, 0.4], [d=4, 79.0, 1.8]]}
  - {name: Resolution, panel: resolution, points: [[B0, 77.3, 0.4], [r=2, 79.1, 1.9]]}
