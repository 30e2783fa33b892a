package main

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// podRules does what benchmarks/admission/subject.py does.
type podRules struct{}

func (podRules) Default(_ context.Context, pod *corev1.Pod) error {
	if pod.Labels == nil {
		pod.Labels = map[string]string{}
	}
	pod.Labels["reviewed"] = "yes"
	return nil
}

func (podRules) ValidateCreate(_ context.Context, pod *corev1.Pod) (admission.Warnings, error) {
	for _, container := range pod.Spec.Containers {
		if strings.HasSuffix(container.Image, ":forbidden") {
			return nil, errors.New("this image is forbidden")
		}
	}
	return nil, nil
}

func (r podRules) ValidateUpdate(ctx context.Context, _, pod *corev1.Pod) (admission.Warnings, error) {
	return r.ValidateCreate(ctx, pod)
}

func (podRules) ValidateDelete(context.Context, *corev1.Pod) (admission.Warnings, error) {
	return nil, nil
}

func serveAdmission() {
	logf.SetLogger(logr.Discard())
	server := webhook.NewServer(webhook.Options{
		Host:    "127.0.0.1",
		Port:    must(strconv.Atoi(os.Getenv("WEBHOOK_PORT"))),
		CertDir: os.Getenv("WEBHOOK_CERTS"),
	})
	server.Register("/validate/check.pods.core", admission.WithValidator[*corev1.Pod](scheme.Scheme, podRules{}))
	server.Register("/mutate/label.pods.core", admission.WithDefaulter[*corev1.Pod](scheme.Scheme, podRules{}))
	check(server.Start(context.Background()))
}
