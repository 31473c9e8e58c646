package fleet

import (
	"context"

	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
)

// MasterOf asks a Sentinel where its master is now.
func MasterOf(ctx context.Context, target conn.Target, options Options) (conn.Target, error) {
	return (&sentinel{target: target, options: options}).master(ctx)
}
