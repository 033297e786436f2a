# effnet study figure-1 --data PATH
title: "Figures 1 and 5: accuracy against parameters and multiply-adds"
small: {points: 6}
against: [params, macs]
series:
  - {name: EfficientNet, model: [b0, b1, b2, b3, b4, b5, b6, b7]}
  - {name: Other networks, model: resnet50}
source: arXiv:1905.11946v5, table 2
published:  # [label, top-1, GMACs, million parameters]
  - name: EfficientNet
    points: [[B0, 77.1, 0.39, 5.3], [B1, 79.1, 0.70, 7.8], [B2, 80.1, 1.0, 9.1], [B3, 81.6, 1.8, 12],
      [B4, 82.9, 4.2, 19], [B5, 83.6, 9.9, 30], [B6, 84.0, 19, 43], [B7, 84.3, 37, 66]]
  - name: Other networks
    line: false
    points: [[resnet50, 76.0, 4.1, 26], [DenseNet-169, 76.2, 3.5, 14], [ResNet-152, 77.8, 11, 60],
      [DenseNet-264, 77.9, 6.0, 34], [Inception-v3, 78.8, 5.7, 24], [Xception, 79.0, 8.4, 23],
      [Inception-v4, 80.0, 13, 48], [Inception-ResNet-v2, 80.1, 13, 56], [ResNeXt-101, 80.9, 32, 84],
      [PolyNet, 81.3, 35, 92], [SENet, 82.7, 42, 146], [NASNet-A, 82.7, 24, 89], [AmoebaNet-A, 82.8, 23, 87],
      [PNASNet, 82.9, 23, 86], [AmoebaNet-C, 83.5, 41, 155], [GPipe, 84.3, null, 557]]
