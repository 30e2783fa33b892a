"""etcd, kube-apiserver and kube-controller-manager as child processes."""
