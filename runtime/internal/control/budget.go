package control

import "time"

// In each period, connections may use openNS of the thread's CPU time as they like. After that
// only those run that have used less than an equal part of sharedNS. So a flood pauses the
// flooder and nobody else. Since sharedNS is the smaller, an overrun is always paid off, and
// the thread averages at most openNS whatever its peers do.
const (
	periodNS = int64(10 * time.Millisecond)
	openNS   = int64(7 * time.Millisecond)
	sharedNS = int64(6 * time.Millisecond)
)

// favoredParts is how many parts a favored account gets: about as many as all others can have together.
const favoredParts = 256

// budget divides the thread's time. Overruns carry into the next periods.
type budget struct {
	period  int64 // the number of the current one
	spentNS int64
	// active counts the parts of the accounts with a debt in this period, and wasActive those of the last.
	active, wasActive int64
	// creditNS sums the parts of all past periods, and forgiven numbers the
	// last period that followed one with time to spare. Accounts settle against both when next used.
	creditNS, forgiven int64
}

// account is the time used by one direction of one connection.
type account struct {
	favored  bool
	spentNS  int64 // for each of its parts
	period   int64 // of the last charge
	creditNS int64 // the budget's, at that time
	counted  int64 // the last period in which it counted as active
}

func (a *account) parts() int64 {
	if a.favored {
		return favoredParts
	}
	return 1
}

func (b *budget) advance(nowNS int64) {
	elapsed := nowNS/periodNS - b.period
	if elapsed == 0 {
		return
	}
	b.period += elapsed
	b.creditNS += elapsed * b.partNS()
	if b.spentNS -= elapsed * openNS; b.spentNS < 0 {
		b.spentNS, b.forgiven = 0, b.period
	}
	b.active, b.wasActive = 0, b.active
}

func (b *budget) partNS() int64 { return sharedNS / max(b.active, b.wasActive, 1) }

func (b *budget) nextPeriodNS() int64 { return (b.period + 1) * periodNS }

// debtNS ranks accounts: the lowest goes first.
func (b *budget) debtNS(a *account) int64 {
	if a.period < b.forgiven {
		return 0
	}
	return max(0, a.spentNS-(b.creditNS-a.creditNS))
}

// allows gives no part to an account that has never run, or reconnecting would shed a debt.
func (b *budget) allows(a *account) bool {
	return b.spentNS < openNS || a.period != 0 && b.debtNS(a) < b.partNS()
}

// count must see every account in every period: all that are paying off a debt get a part.
func (b *budget) count(a *account) {
	if a.counted != b.period && b.debtNS(a) > 0 {
		a.counted = b.period
		b.active += a.parts()
	}
}

// charge takes nil for work that is no connection's.
func (b *budget) charge(a *account, usedNS int64) {
	b.spentNS += usedNS
	if a == nil {
		return
	}
	a.spentNS, a.period, a.creditNS = b.debtNS(a)+usedNS/a.parts(), b.period, b.creditNS
}
