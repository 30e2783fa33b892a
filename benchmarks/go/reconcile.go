package main

import (
	"context"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// reconcilePods runs a controller that only reads its Pod from the cache, without copying it.
func reconcilePods() {
	t := newTally()
	ctrl.SetLogger(logr.Discard())
	manager := must(ctrl.NewManager(t.config(runtime.ContentTypeProtobuf), ctrl.Options{
		Metrics: server.Options{BindAddress: "0"},
		Cache: cache.Options{
			DefaultTransform:             cache.TransformStripManagedFields(),
			DefaultUnsafeDisableDeepCopy: ptr.To(true),
		},
	}))
	pods := manager.GetClient()
	t.inspect = func() figures { return figures{} } // a List would copy every Pod
	read := func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
		var pod corev1.Pod
		err := pods.Get(ctx, request.NamespacedName, &pod)
		if err == nil {
			t.saw(pod.ResourceVersion, string(pod.Status.Phase))
		}
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	check(ctrl.NewControllerManagedBy(manager).
		For(&corev1.Pod{}).
		WithOptions(controller.Options{UsePriorityQueue: ptr.To(false)}). // the cheaper queue
		Complete(reconcile.Func(read)))
	check(manager.Start(context.Background()))
}
