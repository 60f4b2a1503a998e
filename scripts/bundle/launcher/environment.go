// The environment that Python and its children get. analyses/base/invocation.py reads the variables that start with LTTUI_.

package main

import (
	"os"
	"regexp"
)

// What tells the loader, glibc, Python, OpenSSL or a search for a program where to find code.
var namesCode = regexp.MustCompile(`^(LD_.*|GCONV_PATH|PYTHON.*|__PYVENV_LAUNCHER__|OPENSSL_.*|PATH)=`)

// Where distributions keep the certificates that they trust. The bundle's OpenSSL knows none.
var certificates = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}

func environment() []string {
	variables := []string{"LTTUI_BUNDLE=" + os.Args[0]}
	if isRoot() { // for the system's Python, which runs bt2, and would look in a HOME that sudo has kept
		variables = append(variables, "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "PYTHONNOUSERSITE=1")
	}
	for _, variable := range os.Environ() {
		variables = append(variables, "LTTUI_GIVEN_"+variable)
		if !(isRoot() && namesCode.MatchString(variable)) {
			variables = append(variables, variable)
		}
	}
	for _, path := range certificates {
		if _, err := os.Stat(path); err == nil && os.Getenv("SSL_CERT_FILE") == "" {
			return append(variables, "SSL_CERT_FILE="+path)
		}
	}
	return variables
}
