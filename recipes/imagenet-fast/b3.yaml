# effnet train imagenet-fast/b3 --data /path/to/imagenet
# Nobody has run this on ImageNet, and its regularisation is not tuned.
extends: imagenet-fast/b0
description: B3 with progressive resizing. Never run on ImageNet
model: {name: b3}
augment: {randaugment_magnitude: 12, mixup: 0.2}
