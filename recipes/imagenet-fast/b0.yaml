# effnet train imagenet-fast/b0 --data /path/to/imagenet
# Nobody has run this on ImageNet, and its regularisation is not tuned.
extends: imagenet/b0
description: B0 with progressive resizing. Never run on ImageNet
progressive: {stages: 4, first_size: 0.5, first_strength: 0.33}
augment: {policy: randaugment, randaugment_magnitude: 9, mixup: 0.1}  # Those of the last stage.
