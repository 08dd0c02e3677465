package race

import (
	"errors"
	"fmt"
	"slices"

	"github.com/fairlead-io/fairlead/internal/race/cluster"
	"github.com/fairlead-io/fairlead/internal/race/scenario"
)

// occasion is a point as one clean run met it, with what decides which faults make sense there.
type occasion struct {
	point Point
	// existed and scripted say that the object was there before the write, and that a step had applied it.
	existed, scripted bool
	// stepFollows says that a later step acts. changesAgain says that someone else changes the object later.
	stepFollows, changesAgain bool
}

// occasions numbers the points of a clean run.
func (s *session) occasions(t *trial) (all []occasion) {
	numbers := map[Point]int{}
	next := func(p Point) Point {
		p.Key = s.baseline.Rename(p.Key)
		numbers[p]++
		p.N = numbers[p]
		return p
	}
	window := slices.DeleteFunc(slices.Clone(t.history), func(e entry) bool { return e.change == nil || e.phase != exploring || e.change.Key.Noise() })
	var last *cluster.Write
	for i, e := range window {
		c, stepFollows := e.change, e.step < t.step
		if w := c.By; w != nil && w != last && t.programs[w.Actor] != nil {
			last = w
			all = append(all, occasion{point: next(writePoint(w)), existed: c.Old != nil, scripted: e.scripted, stepFollows: stepFollows})
		}
		seen := next(Point{Verb: verbWatch, Key: c.Key})
		for _, p := range s.scenario.Programs {
			if seen.Program = p.Name; t.delivered[delivery{stream{p.Name, c.Key.Cluster, c.Key.Resource}, c.Version}] {
				again := slices.ContainsFunc(window[i+1:], func(later entry) bool { return later.change.Key == c.Key && later.line.Actor != p.Name })
				all = append(all, occasion{point: seen, stepFollows: stepFollows, changesAgain: again})
			}
		}
	}
	return all
}

func writePoint(w *cluster.Write) Point {
	p := Point{Program: w.Actor, Verb: w.Verb, Key: w.Key, Subresource: w.Subresource}
	if p.Name == "" {
		p.Name = w.GenerateName + "*"
	}
	return p
}

// plan lists every single fault at every point of any clean run.
func (s *session) plan(report *Report) (faults []Fault) {
	runs := map[Point]int{}
	var all []occasion
	for _, t := range s.clean {
		for _, o := range s.occasions(t) {
			if runs[o.point]++; runs[o.point] == 1 {
				all = append(all, o)
			}
		}
	}
	for _, o := range all {
		here := s.faultsAt(o)
		if len(here) == 0 {
			continue
		}
		if runs[o.point] < len(s.clean) {
			report.Irregular = append(report.Irregular, o.point.String())
		}
		report.Points++
		faults = append(faults, here...)
	}
	return faults
}

func (s *session) faultsAt(o occasion) (faults []Fault) {
	kinds := writeKinds
	if o.point.Verb == verbWatch {
		kinds = watchKinds
	}
	for _, kind := range kinds {
		if !o.allows(kind) || !s.explores(kind, o.point) {
			continue
		}
		if kind != Rival {
			faults = append(faults, Fault{Kind: kind, Point: o.point})
			continue
		}
		for _, r := range s.scenario.Rivals {
			if selects(r.Before, kind, o.point) {
				faults = append(faults, Fault{Kind: kind, Rival: r.Name, Point: o.point})
			}
		}
	}
	return faults
}

func (o occasion) allows(kind Kind) bool {
	switch kind {
	case Touch:
		return o.existed && o.point.Verb != "deletecollection"
	case Recreate:
		return o.existed && o.scripted && o.point.Resource != "namespaces" && o.point.Resource != cluster.CRDs
	case HoldLong, LateCommitLong:
		return o.stepFollows
	case Miss:
		return o.changesAgain
	}
	return true
}

func (s *session) explores(kind Kind, p Point) bool {
	chosen := slices.Contains(s.scenario.Explore.Faults, string(kind))
	if s.scenario.Explore.Faults == nil {
		// Nothing can fence a create that arrives a whole step late, so few programs promise to survive one.
		chosen = kind != LateCommitLong
	}
	matches := func(rule scenario.Selector) bool { return selects(rule, kind, p) }
	return chosen && (s.scenario.Explore.Only == nil || slices.ContainsFunc(s.scenario.Explore.Only, matches)) && !slices.ContainsFunc(s.scenario.Explore.Skip, matches)
}

func selects(rule scenario.Selector, kind Kind, p Point) bool {
	return rule.MatchesAction(p.Program, p.Verb, string(kind)) && rule.MatchesObject(p.Cluster, p.Resource, p.Namespace, p.Name)
}

// unguarded lists the writes of the clean runs that named no precondition.
func (s *session) unguarded() (lines []string) {
	for _, t := range s.clean {
		for p := range t.unguarded {
			p.Key = s.baseline.Rename(p.Key)
			lines = append(lines, p.Program+" "+p.Verb+" "+p.target())
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// deadRules refuses a rival or an explore.only entry that selects no point, since it would test nothing unnoticed.
func (s *session) deadRules() error {
	var all []occasion
	for _, t := range s.clean {
		all = append(all, s.occasions(t)...)
	}
	var errs []error
	check := func(rule scenario.Selector, what string, also func(occasion) bool) {
		rule.Faults = nil
		if !slices.ContainsFunc(all, func(o occasion) bool { return also(o) && selects(rule, "", o.point) }) {
			errs = append(errs, rule.At.Errorf("it selects no %s of the clean runs: correct or remove it", what))
		}
	}
	for _, r := range s.scenario.Rivals {
		check(r.Before, "write", func(o occasion) bool { return o.point.Verb != verbWatch })
	}
	for _, rule := range s.scenario.Explore.Only {
		check(rule, "point", func(occasion) bool { return true })
	}
	if len(errs) > 0 {
		return fmt.Errorf("%w\n  the points begin with%s", errors.Join(errs...), s.somePoints())
	}
	return nil
}

// somePoints lists the first points, each on a line of its own.
func (s *session) somePoints() (lines string) {
	all := s.occasions(s.clean[0])
	for _, o := range all[:min(len(all), 10)] {
		lines += "\n    " + o.point.String()
	}
	return lines
}
