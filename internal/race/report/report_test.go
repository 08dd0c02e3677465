package report_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/fairlead-io/fairlead/internal/race"
	"github.com/fairlead-io/fairlead/internal/race/report"
)

func sample() *race.Report {
	failed := race.Result{Verdict: race.Fail, Violation: &race.Violation{Check: "always", Name: "a < b"}, Replay: "x.replay.json"}
	for i := range 500 {
		failed.Timeline = append(failed.Timeline, race.Line{Actor: "p", Text: fmt.Sprint("line ", i, "."), Fault: i == 200})
	}
	return &race.Report{
		Scenario: "s", Findings: []race.Finding{{Result: failed, Schedules: 1}},
		Results: []race.Result{{Verdict: race.Pass}, failed, {Verdict: race.NotTriggered}, {Verdict: race.Error, Error: "broke\x00"}},
	}
}

func TestALongTimelineKeepsItsFaultAndItsEnd(t *testing.T) {
	var out strings.Builder
	report.Text(&out, sample())
	for _, want := range []string{
		"! p  line 200.", "line 499.", "invariant broke: a < b", "race replay x.replay.json", "1 pass, 1 fail, 1 not-triggered, 1 error",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("missing %q", want)
		}
	}
	if lines := strings.Count(out.String(), "\n"); lines > 70 {
		t.Errorf("%d lines:\n%s", lines, &out)
	}
}

func TestJUnitSkipsWhatWasNotTriggered(t *testing.T) {
	var out bytes.Buffer
	var got struct {
		Cases []struct {
			Notes []struct{ XMLName xml.Name } `xml:",any"`
		} `xml:"testsuite>testcase"`
	}
	if err := errors.Join(report.JUnit(&out, []*race.Report{sample()}), xml.Unmarshal(out.Bytes(), &got)); err != nil {
		t.Fatal(err)
	}
	if want := "[{[]} {[{{ failure}}]} {[{{ skipped}}]} {[{{ error}}]}]"; fmt.Sprint(got.Cases) != want {
		t.Errorf("got %v, want %s", got.Cases, want)
	}
}

func TestJSONPutsAFindingAboveAnError(t *testing.T) {
	var out bytes.Buffer
	var got struct {
		ExitCode  int
		Scenarios []race.Report
	}
	if err := errors.Join(report.JSON(&out, []*race.Report{{Error: "broken"}, sample()}), json.Unmarshal(out.Bytes(), &got)); err != nil {
		t.Fatal(err)
	}
	if got.ExitCode != 1 || len(got.Scenarios[1].Findings[0].Timeline) != 500 {
		t.Errorf("got exit code %d in:\n%.500s", got.ExitCode, &out)
	}
}
