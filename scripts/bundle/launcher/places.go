// Where the bundle may unpack itself.

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

const chosenPlace = "LTTUI_UNPACK_DIR"

// places are in the order of preference. Root heeds neither HOME nor TMPDIR, since sudo may have kept another user's.
func places() []string {
	if chosen := os.Getenv(chosenPlace); chosen != "" {
		return []string{chosen}
	}
	if isRoot() {
		return []string{"/var/cache", "/var/tmp", "/tmp"}
	}
	cache, _ := os.UserCacheDir()
	all := []string{cache, os.Getenv("TMPDIR"), "/var/tmp", "/tmp"}
	return slices.DeleteFunc(all, func(place string) bool { return !filepath.IsAbs(place) })
}

// ownFolder gives this user's folder in a place, by a path that no other user can redirect. It holds a folder for each version.
func ownFolder(place string, create bool) (string, error) {
	if cache, _ := os.UserCacheDir(); create && !isRoot() && place == cache {
		os.Mkdir(cache, 0o700) // a new home has none; if this fails, so does the next step
	}
	place, err := filepath.Abs(place)
	if err == nil {
		place, err = filepath.EvalSymlinks(place)
	}
	if err == nil {
		err = checkFromTop(place)
	}
	if err != nil {
		return "", err
	}
	if disk, err := diskOf(place); err == nil && disk.Flags&syscall.MS_NOEXEC != 0 {
		return "", errors.New("it is mounted noexec")
	}
	own := filepath.Join(place, fmt.Sprintf("lttui-bundle-%d", os.Geteuid()))
	if create {
		if err := os.Mkdir(own, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	info, err := os.Lstat(own)
	if err == nil && (!info.IsDir() || ownerOf(info) != os.Geteuid() || info.Mode().Perm()&0o077 != 0) {
		err = fmt.Errorf("%s is not a private folder of this user", own)
	}
	return own, err
}

// checkFromTop refuses a path with a step that another user could replace. Each step is safe before the next is looked at.
func checkFromTop(path string) error {
	if path != "/" {
		if err := checkFromTop(filepath.Dir(path)); err != nil {
			return err
		}
	}
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is not a folder", path)
	case ownerOf(info) != 0 && ownerOf(info) != os.Geteuid():
		return fmt.Errorf("%s belongs to another user", path)
	case info.Mode()&0o022 != 0 && info.Mode()&fs.ModeSticky == 0: // the group's bits also show what an ACL allows
		return fmt.Errorf("other users may write in %s", path)
	}
	return nil
}

func ownerOf(info fs.FileInfo) int {
	return int(info.Sys().(*syscall.Stat_t).Uid)
}

func diskOf(path string) (disk syscall.Statfs_t, err error) {
	err = syscall.Statfs(path, &disk)
	return disk, err
}
