package ir

// A large program's trees would not fit in memory, and few of them are ever
// run. So a finished function is kept in its encoded form.

// Add seals f and makes it one of the unit's functions. Its Body is then nil: see Code.
func (u *Unit) Add(f *Func) {
	if u.encoder == nil {
		u.encoder = &encoder{index: map[string]int{}}
	}
	e := u.encoder
	e.out = e.out[:0]
	e.node(digest(f))
	split := len(e.out)
	e.node(f.Body)
	sealed := string(e.out)
	f.digest, f.code, f.Body = sealed[:split], sealed[split:], nil
	u.Funcs, u.strings = append(u.Funcs, f), e.strings
}

// Finish frees what Add needed.
func (u *Unit) Finish() { u.encoder = nil }

// Code returns a new copy of the body of one of the unit's functions.
func (u *Unit) Code(f *Func) *Node { return (&decoder{in: f.code, strings: u.strings}).node() }
