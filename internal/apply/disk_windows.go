package apply

import "golang.org/x/sys/windows"

func freeBytes(folder string) (int64, error) {
	name, err := windows.UTF16PtrFromString(folder)
	if err != nil {
		return 0, err
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	return int64(free), err
}

// syncFolder has nothing to do: Windows cannot flush a folder.
func syncFolder(string) error { return nil }
