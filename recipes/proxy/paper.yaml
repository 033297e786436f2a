# The paper size of searches: 5 epochs, scored on up to 50,000 held-out training images, as in MnasNet.
extends: imagenet/b0
description: "Proxy task: the ImageNet recipe for 5 epochs"
data: {tuning: true, minival: 0}
schedule: {epochs: 5}
selection: {checkpoint: last, every_epochs: 5}
