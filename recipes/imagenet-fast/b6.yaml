# effnet train imagenet-fast/b6 --data /path/to/imagenet
# Nobody has run this on ImageNet, and its regularisation is not tuned.
extends: imagenet-fast/b0
description: B6 with progressive resizing. Never run on ImageNet
model: {name: b6}
augment: {randaugment_magnitude: 15, mixup: 0.2}
