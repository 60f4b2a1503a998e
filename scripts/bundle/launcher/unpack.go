// Unpacking. The zip's comment names the version, which has a folder of that name.
//
// One run at a time looks at the versions or changes them, under a lock on the folder above them.
// A running lttui holds a shared lock on its version, so that no other run removes it.

package main

import (
	"archive/zip"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// prepare gives the folder of this version in a place, once it is whole.
func prepare(bundle *zip.Reader, place string, mayWrite bool) (string, error) {
	own, err := ownFolder(place, mayWrite)
	if err != nil {
		return "", err
	}
	turn, err := lock(own, syscall.LOCK_EX)
	if err != nil {
		return "", err
	}
	defer syscall.Close(turn)
	folder := filepath.Join(own, bundle.Comment)
	if files := lacking(bundle, folder); len(files) > 0 {
		if !mayWrite {
			return "", fs.ErrNotExist
		}
		if err := unpack(files, folder); err != nil {
			return "", err
		}
	}
	_, err = lock(folder, syscall.LOCK_SH) // its descriptor stays open, for Python to inherit
	return folder, err
}

func unpack(files []*zip.File, folder string) error {
	own := filepath.Dir(folder)
	versions, _ := os.ReadDir(own)
	for _, version := range versions {
		if version.Name() != filepath.Base(folder) {
			removeIfIdle(filepath.Join(own, version.Name()))
		}
	}
	// A server's disk must not be filled, even for a moment. One that has no size is a ramfs.
	if disk, err := diskOf(own); err == nil && disk.Blocks > 0 {
		if free := disk.Bavail * uint64(disk.Bsize); free < room(files) {
			return fmt.Errorf("it has only %d MB free", free/1e6)
		}
	}
	say("unpacking into %s; later runs skip this", own)
	for _, file := range files {
		if err := write(file, filepath.Join(folder, file.Name)); err != nil {
			removeIfIdle(folder)
			return err
		}
	}
	return nil
}

// lacking lists the files that are absent or cut short: an unpacking may be killed, and a cleaner of /tmp takes old files.
func lacking(bundle *zip.Reader, folder string) (files []*zip.File) {
	for _, file := range bundle.File {
		var found syscall.Stat_t
		if syscall.Lstat(folder+"/"+file.Name, &found) != nil || uint64(found.Size) != file.UncompressedSize64 {
			files = append(files, file)
		}
	}
	return files
}

// room is the bytes that files take, at most.
func room(files []*zip.File) (bytes uint64) {
	for _, file := range files {
		bytes += file.UncompressedSize64 + 4096
	}
	return bytes
}

// write checks the content first, so that a file of the right size is right.
func write(file *zip.File, path string) error {
	packed, err := file.Open()
	if err != nil {
		return err
	}
	defer packed.Close()
	content, err := io.ReadAll(packed)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, content, file.Mode().Perm()&0o700)
}

func isDamage(err error) bool {
	return errors.Is(err, zip.ErrChecksum) || errors.Is(err, zip.ErrFormat) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.As(err, new(flate.CorruptInputError))
}

func removeIfIdle(folder string) {
	if alone, err := lock(folder, syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		os.RemoveAll(folder)
		syscall.Close(alone)
	}
}

func lock(folder string, how int) (int, error) {
	descriptor, err := syscall.Open(folder, syscall.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return -1, err
	}
	if err := syscall.Flock(descriptor, how); err != nil {
		syscall.Close(descriptor)
		return -1, err
	}
	return descriptor, nil
}
