package watch_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/runtimeguard/watch"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

// The first release recorded the traces in testdata/version1 on a GPU, and wrote the findings
// beside them. They are never recorded again.
func TestVersion1StillOpens(t *testing.T) {
	paths, err := filepath.Glob("testdata/version1/*.jsonl")
	require.NoError(t, err)
	require.Len(t, paths, 52)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			trace, err := os.ReadFile(path)
			require.NoError(t, err)
			require.True(t, bytes.HasPrefix(trace, []byte(`{"format":"graphvet-trace","version":1}`)))
			options := watch.Options{Output: io.Discard}
			if strings.Contains(path, "overdue") {
				options.Deadline = 200 * time.Millisecond
			}
			got, err := watch.Replay(bytes.NewReader(trace), options)
			require.NoError(t, err)

			stored, err := os.ReadFile(strings.TrimSuffix(path, ".jsonl") + ".findings")
			if !errors.Is(err, fs.ErrNotExist) { // a fixed twin has none
				require.NoError(t, err)
			}
			require.Len(t, got, bytes.Count(stored, []byte("\n")))
			for line := range bytes.Lines(stored) {
				var want report.Finding
				require.NoError(t, json.Unmarshal(line, &want))
				again, err := json.Marshal(want)
				require.NoError(t, err)
				assert.JSONEq(t, string(line), string(again))

				assert.Equal(t, want.Rule, got[0].Rule)
				for _, side := range want.Sides { // the words may change, and sides may be added
					assert.Contains(t, calls(got[0]), calls(report.Finding{Sides: []report.Side{side}})[0])
				}
				got = got[1:]
			}
		})
	}
}

func calls(f report.Finding) (sides []report.Side) {
	for _, s := range f.Sides {
		s.Role = ""
		sides = append(sides, s)
	}
	return sides
}
