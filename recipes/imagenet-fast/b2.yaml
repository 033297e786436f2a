# effnet train imagenet-fast/b2 --data /path/to/imagenet
# Nobody has run this on ImageNet, and its regularisation is not tuned.
extends: imagenet-fast/b0
description: B2 with progressive resizing. Never run on ImageNet
model: {name: b2}
