# Written by effnet, which replaces it only while unedited (c816beff).
format_version: 1
description: 'Searched: tpe-0000'
extends: imagenet/b0
model:
  name: b0
  stages:
  - {expansion: 6, kernel: 3, stride: 1, channels: 24, layers: 2, squeeze: 0.25, operator: mbconv, skip: identity}
  - {expansion: 6, kernel: 5, stride: 2, channels: 32, layers: 1, squeeze: 0.0, operator: mbconv, skip: identity}
  - {expansion: 3, kernel: 5, stride: 2, channels: 24, layers: 2, squeeze: 0.25, operator: mbconv, skip: pooling}
  - {expansion: 6, kernel: 5, stride: 2, channels: 80, layers: 4, squeeze: 0.25, operator: mbconv, skip: none}
  - {expansion: 3, kernel: 3, stride: 1, channels: 112, layers: 2, squeeze: 0.0, operator: mbconv, skip: none}
  - {expansion: 1, kernel: 3, stride: 2, channels: 192, layers: 2, squeeze: 0.0, operator: conv, skip: pooling}
  - {expansion: 6, kernel: 5, stride: 1, channels: 384, layers: 1, squeeze: 0.25, operator: mbconv, skip: none}
  depth: 1.0
  width: 1.0
  resolution: 224
  dropout: 0.2
