package fix

import (
	"slices"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/rules/internal/measure"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
)

func builderOver(e *diagnose.Evidence) Builder {
	return For(measure.New(&diagnose.Pass{Evidence: e}, nil, nil))
}

func TestAFixSaysHowToUndoAndKeepIt(t *testing.T) {
	e := &diagnose.Evidence{Source: diagnose.Source{Cluster: true}}
	e.Settings.Policy, e.Settings.MaxMemory = diagnose.Known(diagnose.NoEviction), diagnose.Known[int64](gib)
	e.Memory.Used, e.Replication.Replicas = diagnose.Known[int64](gib+200*mib), diagnose.Known[int64](1)
	fix := builderOver(e).SetPolicy(diagnose.AllKeysLRU)
	text := prose.Sentences(fix.Cost, fix.Undo, fix.Persist)
	for _, phrase := range []string{"200 MiB is evicted at once", "back to noeviction", "CONFIG REWRITE", "each replica", "every shard"} {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in %q", phrase, text)
		}
	}
	if want := (diagnose.Change{Kind: diagnose.SetSetting, Setting: "maxmemory-policy", Value: "allkeys-lru"}); len(fix.Changes) != 1 || fix.Changes[0] != want {
		t.Errorf("changes: %v", fix.Changes)
	}
}

func TestHostedServicesGetTheirOwnWay(t *testing.T) {
	for service, want := range map[diagnose.Service][2]string{
		diagnose.ElastiCache:           {"ParameterName=maxmemory-policy,ParameterValue=allkeys-lru", "--cache-node-type"},
		diagnose.ElastiCacheServerless: {},
		diagnose.MemoryDB:              {"aws memorydb update-parameter-group", "--node-type"},
		diagnose.Memorystore:           {"--update-redis-config=maxmemory-policy=allkeys-lru", "--size=6"},
		diagnose.Azure:                 {"redisConfiguration.maxmemory-policy=allkeys-lru", "In the Azure portal"},
		diagnose.AzureManaged:          {"az redisenterprise database update --cluster-name YOUR_CACHE --resource-group YOUR_GROUP --eviction-policy AllKeysLRU", "In the Azure portal"},
		diagnose.RedisCloud:            {"eviction policy to allkeys-lru", "size to 6.0 GiB"},
		diagnose.Heroku:                {"heroku redis:maxmemory --policy allkeys-lru", "addons:upgrade"},
		diagnose.Upstash:               {"turn Eviction on", "plan with 6.0 GiB"},
	} {
		b := builderOver(&diagnose.Evidence{Source: diagnose.Source{Service: service}})
		for i, fix := range []diagnose.Fix{b.SetPolicy(diagnose.AllKeysLRU), b.SetLimit(6 * gib)} {
			text := strings.Join(slices.Concat(fix.Advice, fix.Commands), "\n")
			if !strings.Contains(text, want[i]) || strings.Contains(text, "CONFIG") || (fix.Summary == "") != (want[i] == "") {
				t.Errorf("%s: %q: %s", service, fix.Summary, text)
			}
		}
		if fix := b.Set("hz", "100", ""); len(fix.Changes) > 0 {
			t.Errorf("%s does not let hz be changed, but got %s", service, fix.Commands)
		}
	}
}

func TestNoHigherLimitThanTheHostCanHold(t *testing.T) {
	for host, want := range map[int64]string{64 * gib: "Raise maxmemory to 6.0 GiB", 7 * gib: "Raise maxmemory to 5.0 GiB", 5 * gib: "Move to a larger host, or add shards"} {
		e := &diagnose.Evidence{}
		e.Settings.MaxMemory, e.Memory.TotalSystem = diagnose.Known[int64](4*gib), diagnose.Known(host)
		if got := builderOver(e).RaiseLimit().Summary; got != want {
			t.Errorf("on a host of %d: %q, want %q", host, got, want)
		}
	}
}

func TestProductsThatTakeSettingsDifferently(t *testing.T) {
	for _, c := range []struct {
		source            diagnose.Source
		name, value, want string
	}{
		{diagnose.Source{Service: diagnose.Memorystore, Server: "valkey"}, policySetting, "allkeys-lru", "gcloud memorystore instances update YOUR_INSTANCE --location=YOUR_REGION --update-engine-configs=maxmemory-policy=allkeys-lru"},
		{diagnose.Source{Service: diagnose.Memorystore, Server: "valkey", Cluster: true}, limitSetting, "6gb", "--node-type="},
		{diagnose.Source{Service: diagnose.Memorystore, Server: "valkey"}, "activedefrag", "yes", ""},
		{diagnose.Source{Service: diagnose.Memorystore, Cluster: true}, limitSetting, "6gb", "gcloud redis clusters update YOUR_CLUSTER --region=YOUR_REGION --shard-count="},
		{diagnose.Source{Service: diagnose.ElastiCache}, "active-defrag-ignore-bytes", "8mb", "ParameterName=active-defrag-ignore-bytes,ParameterValue=8388608"},
		{diagnose.Source{Server: "dragonfly", Kind: diagnose.SourceLive}, limitSetting, "1gb", "CONFIG SET maxmemory 1073741824"},
		{diagnose.Source{Server: "dragonfly"}, policySetting, "allkeys-lru", "--cache_mode=true"},
		{diagnose.Source{Server: "dragonfly"}, policySetting, "volatile-lru", ""},
		{diagnose.Source{Server: "dragonfly"}, "hz", "100", ""},
		{diagnose.Source{Server: "garnet"}, limitSetting, "1gb", ""},
	} {
		fix := builderOver(&diagnose.Evidence{Source: c.source}).Set(c.name, c.value, "")
		if text := strings.Join(slices.Concat(fix.Advice, fix.Commands), "\n"); !strings.Contains(text, c.want) || (len(fix.Changes) == 0) != (c.want == "") {
			t.Errorf("%s on %+v: %q", c.name, c.source, text)
		}
	}
}
