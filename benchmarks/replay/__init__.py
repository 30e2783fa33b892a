"""A server that replays Pods the way kube-apiserver sends them, only faster."""
