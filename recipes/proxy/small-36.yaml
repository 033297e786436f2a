# Up to 32 px the last feature map has one cell. An activation map then shows nothing, and in a coefficient search
# whichever candidate passes 32 px wins, at far more than its share of the cost.
extends: proxy/small
description: "Proxy task: proxy/small at 36 px"
model: {resolution: 36}
