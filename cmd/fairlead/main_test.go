package main

import (
	"context"
	"regexp"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/internal/content/render"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestMain(m *testing.M) {
	render.RunIfChild()
	testscript.Main(m, map[string]func(){"fairlead": main})
}

// TestScripts runs the program as a user would. The scripts are in testdata.
func TestScripts(t *testing.T) {
	// The scripts have a home directory of their own, and so no cache.
	programs, err := localkube.ProgramsDir(t.Context(), t.Output())
	kubetest.Must(t, err)
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("KUBEBUILDER_ASSETS", programs)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"await": await, "apply": apply},
	})
}

// await PATTERN COMMAND... repeats a command until it succeeds with output that matches.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(kubetest.Patience); ; time.Sleep(200 * time.Millisecond) {
		err := ts.Exec(args[1], args[2:]...)
		if err == nil && regexp.MustCompile(args[0]).MatchString(ts.ReadFile("stdout")) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("still no match for %s (%v)", args[0], err)
		}
	}
}

// apply KUBECONFIG FILE stands in for kubectl apply.
func apply(ts *testscript.TestScript, _ bool, args []string) {
	cfg, err := kube.LoadConfig(ts.MkAbs(args[0]))
	ts.Check(err)
	c, err := client.New(cfg, client.Options{FieldOwner: "kubectl"})
	ts.Check(err)
	var list unstructured.UnstructuredList
	ts.Check(yaml.Unmarshal([]byte(ts.ReadFile(args[1])), &list))
	for _, item := range list.Items {
		ts.Check(c.Apply(context.Background(), client.ApplyConfigurationFromUnstructured(&item)))
	}
}
