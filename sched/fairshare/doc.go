// Package fairshare says what jobs cost, remembers what each credential has used
// lately, and compares that with what the credential is due.
//
//   - [Rate] prices a running job.
//   - A [Ledger] keeps the charges in windows of time that count for less as they age.
//   - A [Scorer] turns a ledger into the fairshare terms of priorities, and
//     [Ledger.Shares] shows the same figures to people.
//
// It imports only the model, has no clock and does no I/O.
package fairshare
