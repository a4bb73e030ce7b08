package main

import (
	"cmp"
	"errors"
	"os/exec"
	"slices"
	"time"
)

// A sample is the cost of one command, with all the processes that it started.
type sample struct {
	cpu, wall time.Duration
	memory    int64 // the peak of its largest process, in bytes; 0 if the system does not tell
	status    int
	output    string
}

func measure(dir string, env []string, args ...string) (sample, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	start := time.Now()
	out, err := cmd.CombinedOutput()
	if exit := new(exec.ExitError); err != nil && !errors.As(err, &exit) {
		return sample{}, err
	}
	state := cmd.ProcessState
	return sample{
		cpu: state.UserTime() + state.SystemTime(), wall: time.Since(start),
		memory: peakMemory(state), status: state.ExitCode(), output: string(out),
	}, nil
}

// finished reports whether graphvet ran to the end. A run that stops early would look fast.
func finished(s sample) bool { return slices.Contains([]int{0, 3, 4}, s.status) }

// median returns the sample with the middle CPU time, with the highest memory of any.
func median(samples []sample) sample {
	sorted := slices.SortedFunc(slices.Values(samples), func(a, b sample) int { return cmp.Compare(a.cpu, b.cpu) })
	s := sorted[len(sorted)/2]
	for _, other := range samples {
		s.memory = max(s.memory, other.memory)
	}
	return s
}

func (s sample) megabytes() float64 { return float64(s.memory) / 1e6 }
