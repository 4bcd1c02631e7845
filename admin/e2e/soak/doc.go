// Package soak is a long seeded run of the scheduler among selfish and careless
// users and flaky nodes. It holds only tests.
//
// After every step a checker looks for double allocation, leaked cores, broken
// limits, wrong charges, broken promises, starts that the server was sure to refuse,
// and idle room beside a job that fits. It takes the truth from the server's status
// and does its own arithmetic. From lanai it takes only claims: the promises, the
// delays that were logged, and the usage.
//
// By default the run takes a fixed number of steps on the stand-in, whose clock
// moves only between steps. Longer runs, and runs on real Torque (see package
// pbslab), are asked for with flags:
//
//	go test ./admin/e2e/soak -run StandIn -timeout 0 -soak.for 20m -soak.seed 7
//	go test ./admin/e2e/soak -run RealTorque/6.1 -timeout 0 -soak.for 10m
//
// The seed fixes the choices of users and nodes. The scheduler's goroutines still
// race with them, so a finding may take a few runs to repeat. -soak.without leaves
// out named habits and faults, which narrows down its cause.
package soak
