# effnet train imagenet-fast/b1 --data /path/to/imagenet
# Nobody has run this on ImageNet, and its regularisation is not tuned.
extends: imagenet-fast/b0
description: B1 with progressive resizing. Never run on ImageNet
model: {name: b1}
