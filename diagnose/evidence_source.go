package diagnose

import "github.com/rmemdiag/rmemdiag/internal/redis/release"

// SourceKind says where evidence came from.
type SourceKind string

// The kinds of source.
const (
	SourceLive      SourceKind = "live"
	SourceRDB       SourceKind = "rdb"
	SourceInfo      SourceKind = "info"
	SourceSnapshot  SourceKind = "snapshot"
	SourceRecording SourceKind = "recording"
	SourceHistory   SourceKind = "history"
	SourceDemo      SourceKind = "demo"
)

// Source identifies a server or file. It never holds a password.
type Source struct {
	// Kind is how the evidence was first gathered. It stays the same in a snapshot.
	Kind SourceKind `json:"kind"`
	// Snapshot is the file that the evidence was read back from, if it was.
	Snapshot string `json:"-"`
	// Recording is set when that file is a recording.
	Recording bool   `json:"-"`
	Name      string `json:"name"`
	// Server is redis, valkey, keydb, dragonfly or garnet, and Version that product's own. Empty is unknown.
	Server  string `json:"server,omitempty"`
	Version string `json:"version,omitempty"`
	// Service is the hosted service, where one was recognised.
	Service Service `json:"service,omitempty"`
	Cluster bool    `json:"cluster,omitempty"`
	// Redaction is set when names are pseudonyms. Evidence with the same value has the same pseudonyms.
	Redaction string `json:"redaction,omitempty"`
	// ClientArgs are the redis-cli arguments that reach this server, unquoted, for printed commands.
	ClientArgs []string `json:"client_args,omitempty"`
}

// Release is the product and version, for comparing.
func (s Source) Release() release.Release {
	return release.Release{Server: s.Server, Version: s.Version}
}

// Service is a hosted service that changes settings in its own way.
type Service string

// The hosted services that are recognised.
const (
	ElastiCache           Service = "elasticache"
	ElastiCacheServerless Service = "elasticache-serverless"
	MemoryDB              Service = "memorydb"
	Memorystore           Service = "memorystore"
	Azure                 Service = "azure"
	// AzureManaged is Azure Managed Redis, and the Enterprise tiers of Azure Cache for Redis.
	AzureManaged Service = "azure-managed"
	RedisCloud   Service = "redis-cloud"
	Heroku       Service = "heroku"
	Upstash      Service = "upstash"
)
