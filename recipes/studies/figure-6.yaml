# effnet study figure-6 --data PATH
title: "Figure 6: transfer accuracy against parameters"
paper:
  recipe: transfer/paper/default
  datasets: [cifar10, cifar100, birdsnap, cars, flowers102, aircraft, pets, food101]
small:  # A linear probe, with every network's side cut to two sevenths.
  recipe: transfer/probe
  points: 4
  settings: [data.tuning=true, model.resolution=64, model.probe_images=3000]
against: params
series:
  - {name: EfficientNet, model: [b0, b2, b3, b4, b1, b5, b6, b7]}
  - {name: Other networks, model: resnet50}
source: arXiv:1905.11946v5, table 5. Flowers, Aircraft and Pets are mean per class, the others top-1
published:  # [label, accuracy, GMACs, million parameters]
  - {name: EfficientNet, dataset: CIFAR-10, points: [[B0, 98.1, null, 4], [B7, 98.9, null, 64]]}
  - {name: Other networks, dataset: CIFAR-10, line: false, points: [[NASNet-A, 98.0, null, 85], [GPipe, 99.0, null, 556]]}
  - {name: EfficientNet, dataset: CIFAR-100, points: [[B0, 88.1, null, 4], [B7, 91.7, null, 64]]}
  - {name: Other networks, dataset: CIFAR-100, line: false, points: [[NASNet-A, 87.5, null, 85], [GPipe, 91.3, null, 556]]}
  - {name: EfficientNet, dataset: Birdsnap, points: [[B5, 82.0, null, 28], [B7, 84.3, null, 64]]}
  - {name: Other networks, dataset: Birdsnap, line: false, points: [[Inception-v4, 81.8, null, 41], [GPipe, 83.6, null, 556]]}
  - {name: EfficientNet, dataset: Stanford Cars, points: [[B3, 93.6, null, 10], [B7, 94.7, null, 64]]}
  - {name: Other networks, dataset: Stanford Cars, line: false, points: [[Inception-v4, 93.4, null, 41]]}
  - {name: EfficientNet, dataset: Flowers-102, points: [[B5, 98.5, null, 28], [B7, 98.8, null, 64]]}
  - {name: Other networks, dataset: Flowers-102, line: false, points: [[Inception-v4, 98.5, null, 41]]}
  - {name: EfficientNet, dataset: FGVC Aircraft, points: [[B3, 90.7, null, 10], [B7, 92.9, null, 64]]}
  - {name: Other networks, dataset: FGVC Aircraft, line: false, points: [[Inception-v4, 90.9, null, 41]]}
  - {name: EfficientNet, dataset: Oxford-IIIT Pets, points: [[B4, 94.8, null, 17], [B6, 95.4, null, 41]]}
  - {name: Other networks, dataset: Oxford-IIIT Pets, line: false, points: [[ResNet-152, 94.5, null, 58], [GPipe, 95.9, null, 556]]}
  - {name: EfficientNet, dataset: Food-101, points: [[B4, 91.5, null, 17], [B7, 93.0, null, 64]]}
  - {name: Other networks, dataset: Food-101, line: false, points: [[Inception-v4, 90.8, null, 41], [GPipe, 93.0, null, 556]]}
