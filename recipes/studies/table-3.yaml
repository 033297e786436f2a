# effnet study table-3 --data PATH
title: "Table 3: MobileNets and ResNet-50, along one axis and compound"
series:  # The paper prints its compound multipliers for MobileNetV1 only.
  - {name: Width, panel: MobileNetV1, model: mobilenetv1, width: [1, 2]}
  - {name: Resolution, panel: MobileNetV1, model: mobilenetv1, resolution: [1, 2]}
  - &compound {name: Compound, panel: MobileNetV1, model: mobilenetv1, depth: [1, 1.4], width: [1, 1.2], resolution: [1, 1.3]}
  - {name: Depth, panel: MobileNetV2, model: mobilenetv2, depth: [1, 4]}
  - {name: Width, panel: MobileNetV2, model: mobilenetv2, width: [1, 2]}
  - {name: Resolution, panel: MobileNetV2, model: mobilenetv2, resolution: [1, 2]}
  - {<<: *compound, panel: MobileNetV2, model: mobilenetv2}
  - {name: Depth, panel: ResNet-50, model: resnet50, depth: [1, 4]}
  - {name: Width, panel: ResNet-50, model: resnet50, width: [1, 2]}
  - {name: Resolution, panel: ResNet-50, model: resnet50, resolution: [1, 2]}
  - {<<: *compound, panel: ResNet-50, model: resnet50}
labels: false
source: arXiv:1905.11946v5, table 3
published:  # [label, top-1, GMACs]
  - {name: Width, panel: MobileNetV1, points: [&v1 [mobilenetv1, 70.6, 0.6], [w=2, 74.2, 2.2]]}
  - {name: Resolution, panel: MobileNetV1, points: [*v1, [r=2, 72.7, 2.2]]}
  - {name: Compound, panel: MobileNetV1, points: [*v1, [&all d=1.4 w=1.2 r=1.3, 75.6, 2.3]]}
  - {name: Depth, panel: MobileNetV2, points: [&v2 [mobilenetv2, 72.0, 0.3], [d=4, 76.8, 1.2]]}
  - {name: Width, panel: MobileNetV2, points: [*v2, [w=2, 76.4, 1.1]]}
  - {name: Resolution, panel: MobileNetV2, points: [*v2, [r=2, 74.8, 1.2]]}
  - {name: Compound, panel: MobileNetV2, points: [*v2, [*all, 77.4, 1.3]]}
  - {name: Depth, panel: ResNet-50, points: [&r50 [resnet50, 76.0, 4.1], [d=4, 78.1, 16.2]]}
  - {name: Width, panel: ResNet-50, points: [*r50, [w=2, 77.7, 14.7]]}
  - {name: Resolution, panel: ResNet-50, points: [*r50, [r=2, 77.5, 16.4]]}
  - {name: Compound, panel: ResNet-50, points: [*r50, [*all, 78.8, 16.7]]}
