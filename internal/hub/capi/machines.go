package capi

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// maxMachines keeps a record within etcd's limit. Nodes of further Machines are not expected.
const maxMachines = 2500

// machine is a Cluster API Machine, in v1beta1 or v1beta2.
type machine struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ClusterName string `json:"clusterName"`
	} `json:"spec"`
	Status struct {
		NodeRef struct {
			Name string `json:"name"`
		} `json:"nodeRef"`
		Addresses []v1alpha1.MachineAddress `json:"addresses"`
	} `json:"status"`
}

func readMachine(whole *unstructured.Unstructured) (*machine, error) {
	var m machine
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(whole.Object, &m)
	if err != nil {
		m.Spec.ClusterName = "" // so that no node is expected on the strength of half a Machine
	}
	m.Labels, m.Annotations, m.ManagedFields = nil, nil, nil
	return &m, err
}

func (m *machine) cluster() types.NamespacedName {
	return types.NamespacedName{Namespace: m.Namespace, Name: m.Spec.ClusterName}
}

// expectations lists a source's Machines in name order, and is never nil.
func expectations(s *source, machines []*machine) []v1alpha1.Machine {
	expected := []v1alpha1.Machine{}
	for _, m := range machines {
		if !slices.ContainsFunc(m.OwnerReferences, s.isNamesake) {
			expected = append(expected, v1alpha1.Machine{
				Name: m.Name, NodeName: m.Status.NodeRef.Name, Addresses: m.Status.Addresses,
				Deleting: m.DeletionTimestamp != nil, Created: m.CreationTimestamp,
			})
		}
	}
	slices.SortFunc(expected, func(a, b v1alpha1.Machine) int { return cmp.Compare(a.Name, b.Name) })
	return expected[:min(len(expected), maxMachines)]
}
