package redisgate

// revisions keeps a pool's parked calls up with what other replicas do. Each change is
// published with its revision. A message is only a hint to look again, and when one is
// missing, every parked call of that pool looks again.
type revisions struct {
	applied version // the parked calls have had every change up to here
	latest  int64   // the highest revision that an execution has seen
	overdue int64   // latest at the last sweep: by the next, its message should have come
}

// followMessage takes in a published change, which may be this replica's own.
func (p *pool) followMessage(v version, events []event) {
	switch {
	case v.epoch != p.applied.epoch:
		p.sweepDue = true // only an execution can show which epoch is the present one
		return
	case v.revision <= p.applied.revision:
		return
	case v.revision == p.applied.revision+1:
		for _, e := range events {
			p.recheck(e.id)
		}
	default:
		p.recheckAll()
	}
	p.advance(v)
	p.activity = busy
}

// followReply takes in the version that one of this replica's executions left.
func (p *pool) followReply(r reply) {
	if r.epoch != p.applied.epoch {
		if p.applied.epoch != "" && r.changed {
			p.gate.cfg.Log.Warn("a pool may have forgotten holders, and waits for them before it grants", "pool", p.name)
		}
		p.recheckAll()
		p.advance(r.version)
		p.overdue = 0
	} else if r.changed && r.revision == p.applied.revision+1 {
		p.advance(r.version)
	}
	p.latest = r.revision
}

// seen is the latest version that this replica knows the pool to have had.
func (r *revisions) seen() version {
	return version{epoch: r.applied.epoch, revision: max(r.applied.revision, r.latest)}
}

// checkForMissedMessage notices a message that a whole sweep interval has not brought.
func (p *pool) checkForMissedMessage() {
	if p.applied.revision < p.overdue {
		p.recheckAll()
		p.advance(version{epoch: p.applied.epoch, revision: p.latest})
	}
	p.overdue = p.latest
}

func (p *pool) advance(v version) {
	p.applied = v
	p.gate.changes.Add(1)
}
