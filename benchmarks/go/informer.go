package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
)

// watchPods runs an informer of whole Pods with one index and one handler.
func watchPods(contentType string) {
	t := newTally()
	client := must(typedcorev1.NewForConfig(t.config(contentType)))
	source := cache.NewListWatchFromClient(client.RESTClient(), "pods", "", fields.Everything())
	informer := cache.NewSharedIndexInformer(source, &corev1.Pod{}, 0, cache.Indexers{
		"node": func(pod any) ([]string, error) {
			return []string{pod.(*corev1.Pod).Spec.NodeName}, nil
		},
	})
	t.inspect = func() figures {
		store := informer.GetIndexer()
		onNode := must(store.IndexKeys("node", t.Node))
		return figures{"cached": len(store.ListKeys()), "indexed": len(onNode)}
	}
	run(informer, func(object any) {
		pod := object.(*corev1.Pod)
		t.saw(pod.ResourceVersion, string(pod.Status.Phase))
	})
}

// watchMetadata runs a metadata-only informer with one handler.
func watchMetadata() {
	t := newTally()
	client := must(metadata.NewForConfig(t.config(runtime.ContentTypeProtobuf)))
	pods := client.Resource(corev1.SchemeGroupVersion.WithResource("pods"))
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return pods.List(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			return pods.Watch(ctx, o)
		},
	}
	informer := cache.NewSharedIndexInformer(source, &metav1.PartialObjectMetadata{}, 0, nil)
	t.inspect = func() figures { return figures{"cached": len(informer.GetStore().ListKeys())} }
	run(informer, func(object any) {
		t.saw(object.(*metav1.PartialObjectMetadata).ResourceVersion, "Running")
	})
}

func run(informer cache.SharedIndexInformer, handle func(any)) {
	check(informer.SetTransform(func(object any) (any, error) {
		if meta, ok := object.(metav1.Object); ok {
			meta.SetManagedFields(nil)
		}
		return object, nil
	}))
	must(informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    handle,
		UpdateFunc: func(old, object any) {
			// A relist announces unchanged objects too.
			if old.(metav1.Object).GetResourceVersion() != object.(metav1.Object).GetResourceVersion() {
				handle(object)
			}
		},
	}))
	informer.RunWithContext(context.Background())
}
