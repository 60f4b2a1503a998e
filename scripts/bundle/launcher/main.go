// The start of the one-file bundle. A zip of Python and lttui follows it in the file.
// It unpacks that once, into a folder that no other user can change, and then becomes that Python.
//
// It is a static program, so it needs no shell, tar or library, and the loader's variables cannot reach it.
package main

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Python, under the name that ps and pkill should see. Keep it equal to INTERPRETER in runtime.py.
const interpreter = "bin/lttui"

func main() {
	bundle, err := zip.OpenReader("/proc/self/exe")
	if err != nil {
		fail("cannot read its own file: %v. It must be whole, and /proc must be mounted", err)
	}
	python := filepath.Join(findOrUnpack(&bundle.Reader), interpreter)
	err = syscall.Exec(python, append([]string{python, "-I", "-m", "tui"}, os.Args[1:]...), environment())
	if err == syscall.ENOENT {
		fail("cannot run %s, as this machine has no glibc; it needs glibc 2.28 or later", python)
	}
	fail("cannot run %s: %v. Name another folder, as in `%s`", python, err, example())
}

// findOrUnpack looks everywhere before it writes anywhere, or every run would try a full disk again.
func findOrUnpack(bundle *zip.Reader) string {
	for _, place := range places() {
		if folder, err := prepare(bundle, place, false); err == nil {
			return folder
		}
	}
	var refusals []string
	for _, place := range places() {
		folder, err := prepare(bundle, place, true)
		if err == nil {
			return folder
		}
		if isDamage(err) {
			fail("this file is damaged (%v); copy it again", err)
		}
		refusals = append(refusals, fmt.Sprintf("  %s: %v\n", place, err))
	}
	fail("has no folder to unpack itself in:\n%sName one that has %d MB free, allows programs, and is safe from other users:\n  %s",
		strings.Join(refusals, ""), room(bundle.File)/1e6+1, example())
	return ""
}

func example() string {
	command := fmt.Sprintf("env %s=FOLDER %s", chosenPlace, os.Args[0])
	if isRoot() {
		return "sudo " + command
	}
	return command
}

func isRoot() bool {
	return os.Geteuid() == 0
}

func say(format string, values ...any) {
	fmt.Fprintf(os.Stderr, "lttui: "+format+"\n", values...)
}

func fail(format string, values ...any) {
	say(format, values...)
	os.Exit(2) // as lttui's own errors do; 1 says that a delay was found
}
