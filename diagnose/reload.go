package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/internal/redis/release"
)

// versionSetting stands for the release among the settings of a server that loads the keys.
const versionSetting = "version"

// IsStorageSetting reports whether the setting changes how keys are stored, and so is one for [Evidence.Reload].
func IsStorageSetting(name string) bool {
	name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
	return name == versionSetting || name == "allocator-quantum" ||
		slices.ContainsFunc([]string{"-max-listpack-", "-max-ziplist-", "-max-intset-"}, func(part string) bool { return strings.Contains(name, part) })
}

// Reloaded is a server's keys as another release, or the same with other limits, would hold them.
type Reloaded struct {
	// Evidence is a copy with the new release, settings and sizes.
	Evidence *Evidence
	// Saved is the memory that the keys no longer take. It is negative when they grow.
	Saved Estimate
	// Spare is the part of that which any restart gives back, and which new keys take again.
	Spare int64
	// Rough is set when some of that rests on lengths that were inferred, and not read.
	Rough bool
	// Ratios holds each family's new size as a share of its old one, by its pattern.
	Ratios map[string]float64
}

// Reload prices the keys on a server that has loaded them with these NAME=VALUE settings: encoding
// limits, allocator-quantum, and a version such as 8.8 or valkey-9.1.
func (e *Evidence) Reload(settings ...string) (Reloaded, error) {
	p, err := newRepricer(e)
	if err != nil {
		return Reloaded{}, err
	}
	changed, err := e.withStorage(settings)
	if err != nil {
		return Reloaded{}, err
	}
	r := p.reprice(changed, true)
	changed.Keyspace = e.Keyspace.scaled(r.Ratios)
	changed.Memory.Used.Value -= r.Saved.Value
	return r, nil
}

// withStorage returns a copy with other settings, whose sizes are still the old ones.
func (e *Evidence) withStorage(settings []string) (*Evidence, error) {
	changed, quantum := *e, false
	for _, pair := range settings {
		name, value, _ := strings.Cut(pair, "=")
		if !strings.EqualFold(strings.TrimSpace(name), versionSetting) {
			if err := changed.Settings.Set(name, value); err != nil {
				return nil, err
			}
			quantum = quantum || strings.Contains(strings.ToLower(name), "quantum")
			continue
		}
		r, err := parseRelease(value, e.Source.Release())
		if err != nil {
			return nil, err
		}
		changed.Source.Server, changed.Source.Version = r.Server, r.Version
	}
	// Another release comes as its makers build it.
	if !quantum && !sameSeries(changed.Source.Release(), e.Source.Release()) {
		changed.Settings.AllocatorQuantum = Known[int64](8)
	}
	return &changed, nil
}

func sameSeries(a, b release.Release) bool {
	series := func(r release.Release) []string { return append(strings.Split(r.Version, "."), "0")[:2] }
	return a.Server == b.Server && slices.Equal(series(a), series(b))
}

// parseRelease takes a bare number for a release of Redis, unless only the server's own product has it.
func parseRelease(text string, own release.Release) (release.Release, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	version := strings.TrimLeft(lower, "abcdefghijklmnopqrstuvwxyz-_: ")
	r := release.Release{Server: strings.TrimRight(strings.TrimSuffix(lower, version), "-_: v"), Version: version}
	if r.Server == "" {
		if r.Server = release.Redis; own.IsValkey() && r.AtLeast(9, 0) {
			r.Server = release.Valkey
		}
	}
	known := r.Server == release.Redis && r.AtLeast(6, 2) && r.Before(8, 9) || r.IsValkey() && r.AtLeast(7, 2) && r.Before(9, 2)
	if !known || strings.Trim(version, "0123456789.") != "" {
		return r, fmt.Errorf("version: %q is not a release whose sizes are known; use 6.2 to 8.8 for Redis, or valkey-7.2 to valkey-9.1", text)
	}
	return r, nil
}

// storage is the model and the limits by which the server holds its keys.
func (e *Evidence) storage(loaded bool) memmodel.Server {
	s, policy := &e.Settings, e.Settings.Policy.Value
	model := memmodel.New(e.Source.Release(), memmodel.Options{
		Quantum: s.AllocatorQuantum.Value, Cluster: e.Source.Cluster, Loaded: loaded,
		NoSharedIntegers: s.MaxMemory.Value > 0 && (policy.LFU() || strings.HasSuffix(string(policy), "-lru")),
	})
	return memmodel.Server{Model: model, Limits: s.Limits(model)}
}

// Limits returns the encoding limits, with the release's defaults for those that are unknown.
func (s *Settings) Limits(model *memmodel.Model) memmodel.Limits {
	d := model.DefaultLimits()
	return memmodel.Limits{
		HashEntries: s.HashEntries.Or(d.HashEntries), HashValue: s.HashValue.Or(d.HashValue),
		IntsetEntries: s.SetIntEntries.Or(d.IntsetEntries),
		SetEntries:    s.SetEntries.Or(d.SetEntries), SetValue: s.SetValue.Or(d.SetValue),
		ZSetEntries: s.ZSetEntries.Or(d.ZSetEntries), ZSetValue: s.ZSetValue.Or(d.ZSetValue),
		ListSize: s.ListSize.Or(d.ListSize),
	}
}
