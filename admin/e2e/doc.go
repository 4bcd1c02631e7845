// Package e2e holds the acceptance tests. They run the release build of
// lanai in a real Torque cluster, submit with qsub, and check with qstat, the
// jobs' own output and OpenSSH.
//
// They need what package pbslab needs, and make, a C compiler and ssh. Without
// TORQUE_PREFIXES they skip.
//
// They mostly wait for Torque, so run more at once than there are cores:
//
//	go test -timeout 30m -parallel 6 ./admin/e2e
package e2e
