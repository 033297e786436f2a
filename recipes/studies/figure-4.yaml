# effnet study figure-4 --data PATH
title: "Figure 4: width on four bases of depth and resolution"
small: {points: 3}
series:  # The paper does not print its widths. These are those of its Figure 3.
  - {name: "d=1 r=1", width: &widths [1, 1.8, 2.6, 3.8]}
  - {name: "d=1 r=1.3", width: *widths, resolution: 1.335}  # 299 px.
  - {name: "d=2 r=1", width: *widths, depth: 2}
  - {name: "d=2 r=1.3", width: *widths, depth: 2, resolution: 1.335}
labels: false
source: arXiv:1905.11946v5, table 7. The figure's other points are not printed; d=2 r=1.3 is its best curve
published:  # [label, top-1, GMACs]
  - {name: "d=1 r=1", points: [[B0, 77.3, 0.4], [w=2, 78.9, 1.8]]}
