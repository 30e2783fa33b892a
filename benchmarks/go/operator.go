package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

type WebApp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Image     string `json:"image"`
		ConfigMap string `json:"configMap"`
		Replicas  int32  `json:"replicas"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64              `json:"observedGeneration,omitempty"`
		ReadyReplicas      int32              `json:"readyReplicas,omitempty"`
		Conditions         []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status,omitempty"`
}

type WebAppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []WebApp `json:"items"`
}

func (app *WebApp) DeepCopyObject() runtime.Object {
	out := *app
	app.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(app.Status.Conditions)
	return &out
}

func (list *WebAppList) DeepCopyObject() runtime.Object {
	out := *list
	out.Items = make([]WebApp, len(list.Items))
	for i := range list.Items {
		out.Items[i] = *list.Items[i].DeepCopyObject().(*WebApp)
	}
	return &out
}

// webApps does what benchmarks/operators/subject.py does. Its client sends built-in kinds as protobuf.
type webApps struct{ client.Client }

func (r webApps) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var app WebApp
	if err := r.Get(ctx, request.NamespacedName, &app); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var config corev1.ConfigMap
	if err := r.Get(ctx, client.ObjectKey{Namespace: app.Namespace, Name: app.Spec.ConfigMap}, &config); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	identity := metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name}
	service, deployment := corev1.Service{ObjectMeta: identity}, appsv1.Deployment{ObjectMeta: identity}
	if err := r.ensure(ctx, &app, &service, func() { shapeService(&service, &app) }); err != nil {
		return ctrl.Result{}, err
	}
	if err := r.ensure(ctx, &app, &deployment, func() { shapeDeployment(&deployment, &app, &config) }); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, r.report(ctx, &app, deployment.Status.ReadyReplicas)
}

func (r webApps) ensure(ctx context.Context, app *WebApp, child client.Object, shape func()) error {
	_, err := controllerutil.CreateOrPatch(ctx, r.Client, child, func() error {
		shape()
		return controllerutil.SetControllerReference(app, child, r.Scheme())
	})
	return err
}

func (r webApps) report(ctx context.Context, app *WebApp, replicas int32) error {
	before := app.DeepCopyObject().(*WebApp)
	changed := meta.SetStatusCondition(&app.Status.Conditions, metav1.Condition{
		Type: "Ready", Status: metav1.ConditionTrue, Reason: "Reconciled", ObservedGeneration: app.Generation,
	})
	if !changed && app.Status.ReadyReplicas == replicas {
		return nil
	}
	app.Status.ObservedGeneration, app.Status.ReadyReplicas = app.Generation, replicas
	return r.Status().Patch(ctx, app, client.MergeFrom(before))
}

func (r webApps) usersOf(ctx context.Context, config client.Object) []ctrl.Request {
	var apps WebAppList
	check(r.List(ctx, &apps, client.InNamespace(config.GetNamespace()),
		client.MatchingFields{"configMap": config.GetName()}, client.UnsafeDisableDeepCopy))
	requests := make([]ctrl.Request, len(apps.Items))
	for i := range apps.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&apps.Items[i])
	}
	return requests
}

// The two shape functions leave the server's defaults alone, so that an unchanged child gets no write.
func shapeService(service *corev1.Service, app *WebApp) {
	service.Spec.Selector = map[string]string{"shop.example.com/webapp": app.Name}
	service.Spec.Ports = []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: 80, TargetPort: intstr.FromInt32(8080)}}
}

func shapeDeployment(deployment *appsv1.Deployment, app *WebApp, config *corev1.ConfigMap) {
	labels := map[string]string{"shop.example.com/webapp": app.Name}
	spec := &deployment.Spec
	spec.Replicas, spec.Selector = &app.Spec.Replicas, &metav1.LabelSelector{MatchLabels: labels}
	spec.Template.Labels = labels
	spec.Template.Annotations = map[string]string{"shop.example.com/config": digest(config.Data)}
	if len(spec.Template.Spec.Containers) == 0 {
		spec.Template.Spec.Containers = []corev1.Container{{Name: "web"}}
	}
	web := &spec.Template.Spec.Containers[0]
	source := corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: app.Spec.ConfigMap}}
	web.Image, web.EnvFrom = app.Spec.Image, []corev1.EnvFromSource{{ConfigMapRef: &source}}
}

// digest hashes the text that Python's json.dumps gives for plain keys and values.
func digest(data map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(data)) {
		pairs = append(pairs, fmt.Sprintf("%q: %q", name, data[name]))
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte("{"+strings.Join(pairs, ", ")+"}")))
}

func runOperator() {
	ctrl.SetLogger(logr.Discard())
	version := schema.GroupVersion{Group: "shop.example.com", Version: "v1"}
	scheme.Scheme.AddKnownTypes(version, &WebApp{}, &WebAppList{})
	metav1.AddToGroupVersion(scheme.Scheme, version)
	config := ctrl.GetConfigOrDie()
	config.QPS, config.DisableCompression = -1, true
	manager := must(ctrl.NewManager(config, ctrl.Options{
		Metrics: server.Options{BindAddress: "127.0.0.1:" + os.Getenv("METRICS_PORT")},
		Cache: cache.Options{
			DefaultNamespaces: map[string]cache.Config{"default": {}},
			DefaultTransform:  cache.TransformStripManagedFields(),
		},
	}))
	ctx, r := context.Background(), webApps{manager.GetClient()}
	check(manager.GetFieldIndexer().IndexField(ctx, &WebApp{}, "configMap", func(app client.Object) []string {
		return []string{app.(*WebApp).Spec.ConfigMap}
	}))
	check(ctrl.NewControllerManagedBy(manager).
		For(&WebApp{}).
		Owns(&appsv1.Deployment{}).
		Owns(&corev1.Service{}).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(r.usersOf)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).
		Complete(r))
	check(manager.Start(ctx))
}
