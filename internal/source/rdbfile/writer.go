package rdbfile

import (
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/internal/redis/release"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

// chooseModel works out the server that would load the file, from the file's first key and all before it.
func (f *file) chooseModel(first *rdbscan.Key) {
	info := f.scanner.Info()
	// Only an LRU or LFU policy saves idle times or counters, and hardly anyone sets one without a limit.
	tracksUse := first.Idle >= 0 || first.Frequency >= 0
	if policy, known := f.settings.Policy.Get(); known {
		tracksUse = policy.LFU() || strings.HasSuffix(string(policy), "-lru")
	}
	model := memmodel.New(modelledRelease(info), memmodel.Options{
		Quantum:          f.settings.AllocatorQuantum.Value,
		Cluster:          info.Cluster || f.settings.ClusterEnabled.Value,
		NoSharedIntegers: tracksUse && f.settings.MaxMemory.Or(1) > 0,
		Loaded:           true,
	})
	f.pricer = &pricer{model: model, now: time.Now().UnixMilli()}
	if created := createdAt(info); !created.IsZero() {
		f.pricer.now, f.pricer.dated = created.UnixMilli(), true
	}
	f.loader = newLoader(model, f.settings.Limits(model), f.pricer.now, newMemberSampler(f.ahead), newContentSampler(model, first, f.values))
}

// createdAt is zero when the file does not say, or gives a time that cannot be written as a date.
func createdAt(info *rdbscan.Info) time.Time {
	const year10000 = 253402300800
	if info.Created <= 0 || info.Created >= year10000 {
		return time.Time{}
	}
	return time.Unix(info.Created, 0).UTC()
}

func writer(info *rdbscan.Info) release.Release {
	if info.Valkey {
		return release.Release{Server: release.Valkey, Version: info.ServerVersion}
	}
	return release.Release{Server: release.Redis, Version: info.ServerVersion}
}

// modelledRelease is the writer or, for an old file or a development build, a release that writes
// the same format.
func modelledRelease(info *rdbscan.Info) release.Release {
	const development = 255
	r := writer(info)
	if !r.Before(development, 0) {
		r.Version = map[int]string{10: "7.0", 11: "7.2", 12: "7.4", 13: "8.6", 14: "8.8", 15: "8.10", 80: "9.1"}[info.Version]
	}
	if r.Version == "" {
		r.Version = "6.2"
	}
	return r
}
