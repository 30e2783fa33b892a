package main

import (
	"encoding/json"
	"os"
	"slices"
	"strconv"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

type figures map[string]int

// tally is the counterpart of subjects/tally.py. One goroutine at a time may use it.
type tally struct {
	Kubeconfig     string
	Node           string
	Milestones     []int
	Keys, Passes   int
	inspect        func() figures
	seen, checksum int
}

// newTally tells the harness that the process is up, and waits for its orders.
func newTally() *tally {
	report(figures{})
	t := &tally{}
	check(json.NewDecoder(os.Stdin).Decode(t))
	return t
}

func (t *tally) config(contentType string) *rest.Config {
	config := must(clientcmd.BuildConfigFromFlags("", t.Kubeconfig))
	config.ContentType = contentType
	config.QPS = -1
	config.DisableCompression = true
	return config
}

func (t *tally) saw(version, phase string) {
	t.seen++
	if phase != "" {
		t.checksum += must(strconv.Atoi(version))
	}
	if slices.Contains(t.Milestones, t.seen) {
		proof := t.inspect()
		proof["seen"], proof["checksum"] = t.seen, t.checksum
		report(proof)
	}
}

func report(proof figures) {
	check(json.NewEncoder(os.Stdout).Encode(proof))
}
