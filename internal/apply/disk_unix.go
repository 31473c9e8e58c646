//go:build !windows

package apply

import (
	"cmp"
	"os"

	"golang.org/x/sys/unix"
)

func freeBytes(folder string) (int64, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(folder, &disk)
	return int64(disk.Bavail * uint64(disk.Bsize)), err
}

// syncFolder makes a new name last.
func syncFolder(folder string) error {
	file, err := os.Open(folder)
	if err != nil {
		return err
	}
	return cmp.Or(file.Sync(), file.Close())
}
