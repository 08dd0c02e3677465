package nodes

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// A Machine vouches for a first request only around its own birth. The slack is for two clusters' clocks.
const (
	machineClockSlack = time.Minute
	machineJoinWindow = 2 * time.Hour
)

// machines finds the Machines that speak of a node.
type machines struct {
	all []v1alpha1.Machine
	// byNodeRef has the Machines that have a node, and byHostname the others, under each name their node may take.
	byNodeRef, byHostname map[string][]*v1alpha1.Machine
}

func newMachines(all []v1alpha1.Machine) machines {
	ms := machines{all, map[string][]*v1alpha1.Machine{}, map[string][]*v1alpha1.Machine{}}
	for i := range all {
		m := &all[i]
		if m.NodeName != "" {
			ms.byNodeRef[m.NodeName] = append(ms.byNodeRef[m.NodeName], m)
			continue
		}
		for _, name := range hostnames(m) {
			ms.byHostname[name] = append(ms.byHostname[name], m)
		}
	}
	return ms
}

// hostnames are the names under which a Machine's kubelet may register, the likeliest first.
func hostnames(m *v1alpha1.Machine) (names []string) {
	for _, kind := range []v1alpha1.AddressType{v1alpha1.Hostname, v1alpha1.InternalDNS} {
		for _, a := range m.Addresses {
			if name := dnsName(a.Address); a.Type == kind && name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	if !slices.Contains(names, m.Name) {
		names = append(names, m.Name)
	}
	return names
}

// machineNode is the name of a Machine's node, as far as that can be told.
func machineNode(m *v1alpha1.Machine) string { return cmp.Or(m.NodeName, hostnames(m)[0]) }

func machineAddresses(m *v1alpha1.Machine) (addresses []string) {
	for _, a := range m.Addresses {
		switch a.Type {
		case v1alpha1.Hostname, v1alpha1.InternalDNS, v1alpha1.ExternalDNS:
			addresses = append(addresses, dnsName(a.Address))
		case v1alpha1.InternalIP, v1alpha1.ExternalIP:
			addresses = append(addresses, ipAddress(a.Address))
		}
	}
	return slices.DeleteFunc(addresses, func(a string) bool { return a == "" })
}

func (ms machines) expect(node string) *expectation {
	all := slices.Concat(ms.byNodeRef[node], ms.byHostname[node])
	if len(all) == 0 {
		return nil
	}
	// A Machine on its way out gives way to its successor on the same host.
	living := slices.DeleteFunc(slices.Clone(all), func(m *v1alpha1.Machine) bool { return m.Deleting })
	m := append(living, all[0])[0]
	e := &expectation{rule: "Machine " + m.Name, machine: m, addresses: machineAddresses(m)}
	switch {
	case m.Deleting:
		e.doubt = fmt.Sprintf("Machine %s is being deleted", m.Name)
	case len(living) > 1:
		e.doubt = fmt.Sprintf("Machines %s and %s both claim this node", m.Name, living[1].Name)
	}
	return e
}

// checkMachine asks whether the Machine is at the stage of its life at which this request is due.
func checkMachine(c *candidate) *refusal {
	m := c.expected.machine
	if m == nil {
		return nil
	}
	switch age := c.csr.CreationTimestamp.Sub(m.Created.Time); {
	case c.expected.doubt != "":
		return notYet("%s", c.expected.doubt)
	case !c.bootstrap() && m.NodeName == "":
		return notYet("Machine %s has no nodeRef yet", m.Name)
	case !c.bootstrap():
		return nil
	case m.NodeName != "":
		return notYet("Machine %s already has its node", m.Name)
	case age < -machineClockSlack:
		return never("the request is older than Machine %s", m.Name)
	case age > machineJoinWindow:
		return notYet("the request came more than 2 hours after Machine %s was created: expect the node by name", m.Name)
	}
	return nil
}
