package rmemdiag

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/config"
)

// DefaultConfigFile is the config file that the command reads from its working directory.
const DefaultConfigFile = "rmemdiag.yaml"

// Config is a config file that has been read: a team's thresholds, waivers, roles, owners and budgets.
type Config struct{ file config.Config }

// LoadConfig reads a config file for [WithConfig]. With an empty path it reads [DefaultConfigFile], if
// there is one. Waivers are judged as of now, so a program that runs for days should load it again.
func LoadConfig(path string) (*Config, error) {
	if path == "" {
		path = DefaultConfigFile
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return &Config{}, nil
		}
	}
	file, err := config.Load(path, time.Now())
	if err != nil {
		return nil, err
	}
	return &Config{*file}, nil
}

func (c *Config) contents() config.Config {
	if c == nil {
		return config.Config{}
	}
	return c.file
}
