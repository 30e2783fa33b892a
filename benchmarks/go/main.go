// The Go peers of the benchmarks: client-go and controller-runtime, at their best settings.
package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func main() {
	subjects := map[string]func(){
		"marshal":       marshal,
		"protobuf":      func() { watchPods(runtime.ContentTypeProtobuf) },
		"json":          func() { watchPods(runtime.ContentTypeJSON) },
		"metadata":      watchMetadata,
		"reconcile":     reconcilePods,
		"operator":      runOperator,
		"admission":     serveAdmission,
		"queue":         func() { cycleQueue("") },
		"queue-metrics": func() { cycleQueue("bench") },
	}
	if len(os.Args) != 2 || subjects[os.Args[1]] == nil {
		log.Fatal("usage: peer marshal|protobuf|json|metadata|reconcile|operator|admission|queue|queue-metrics")
	}
	subjects[os.Args[1]]()
}

// marshal turns a JSON array of Pods into protobuf for the replay server, one base64 line each.
func marshal() {
	var pods []corev1.Pod
	check(json.NewDecoder(os.Stdin).Decode(&pods))
	for _, pod := range pods {
		fmt.Println(base64.StdEncoding.EncodeToString(must(pod.Marshal())))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
