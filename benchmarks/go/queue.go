package main

import (
	"fmt"
	"io"
	"os"

	"k8s.io/client-go/util/workqueue"
)

// cycleQueue adds, gets and finishes every key, pass after pass. A queue with a name reports to
// Prometheus, as in a controller; one without keeps no metrics.
func cycleQueue(name string) {
	t := newTally()
	queue := workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.DefaultTypedControllerRateLimiter[string](),
		workqueue.TypedRateLimitingQueueConfig[string]{Name: name},
	)
	keys := make([]string, t.Keys)
	for number := range keys {
		keys[number] = fmt.Sprintf("team/pod-%d", number)
	}
	seen, checksum := 0, 0
	for range t.Passes {
		for _, key := range keys {
			queue.Add(key)
		}
		for range keys {
			key, _ := queue.Get()
			seen++
			checksum += len(key)
			queue.Done(key)
		}
	}
	report(figures{"seen": seen, "checksum": checksum, "cached": queue.Len()})
	must(io.Copy(io.Discard, os.Stdin)) // stays alive to be measured
}
