# effnet train imagenet-fast/b7 --data /path/to/imagenet
# Nobody has run this on ImageNet, and its regularisation is not tuned.
extends: imagenet-fast/b0
description: B7 with progressive resizing. Never run on ImageNet
model: {name: b7}
augment: {randaugment_magnitude: 15, mixup: 0.2}
