package lockedgraph

import (
	"encoding/json"
	"sync/atomic"
)

// CacheStats is what a cache has done, and holds now, over all its devices.
type CacheStats struct {
	Hits      int64       `json:"hits"`
	Misses    CacheMisses `json:"misses"`
	Bypassed  int64       `json:"bypassed"`  // calls with [CacheNever]
	Updates   int64       `json:"updates"`   // that the driver made or refused
	Evictions int64       `json:"evictions"` // to stay under the budget
	Reclaimed int64       `json:"reclaimed"` // entries of closed streams, and purged ones
	Entries   int64       `json:"entries"`
	Bytes     int64       `json:"bytes"` // the entries' estimated device memory, with what their graphs allocate
}

// CacheMisses counts the lookups that instantiated, by reason.
type CacheMisses struct {
	NewTopology int64 `json:"new_topology"` // the device had no entry of this topology
	OtherStream int64 `json:"other_stream"` // only other streams had one
	Busy        int64 `json:"busy"`         // the stream's were leased or in flight
	Refused     int64 `json:"refused"`      // the driver would not update the stream's
}

// Total returns the number of misses.
func (m CacheMisses) Total() int64 { return m.NewTopology + m.OtherStream + m.Busy + m.Refused }

// outcome is how a lookup went.
type outcome uint8

const (
	outcomeHit outcome = iota
	outcomeNewTopology
	outcomeOtherStream
	outcomeBusy
	outcomeRefused
	outcomeBypassed
	outcomeCount
)

type cacheCounts struct {
	outcomes                                      [outcomeCount]atomic.Int64
	updates, evictions, reclaimed, entries, bytes atomic.Int64
}

// Stats returns the counters. It takes no lock, so while calls are in progress
// they may be a call apart.
func (c *Cache) Stats() CacheStats {
	if c == nil {
		return CacheStats{}
	}
	n := &c.counts
	return CacheStats{
		Hits: n.outcomes[outcomeHit].Load(),
		Misses: CacheMisses{
			NewTopology: n.outcomes[outcomeNewTopology].Load(),
			OtherStream: n.outcomes[outcomeOtherStream].Load(),
			Busy:        n.outcomes[outcomeBusy].Load(),
			Refused:     n.outcomes[outcomeRefused].Load(),
		},
		Bypassed: n.outcomes[outcomeBypassed].Load(),
		Updates:  n.updates.Load(), Evictions: n.evictions.Load(), Reclaimed: n.reclaimed.Load(),
		Entries: n.entries.Load(), Bytes: n.bytes.Load(),
	}
}

// String returns the statistics as JSON. That makes a Cache an expvar.Var:
//
//	expvar.Publish("graph_cache", cache)
func (c *Cache) String() string {
	text, _ := json.Marshal(c.Stats()) // it holds only integers
	return string(text)
}
