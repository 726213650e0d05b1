// Package flow follows clients and hooks through the SSA form of one package.
//
// It answers two questions. Backward, [Tracker.Settings] says what a value holds on every path to
// an instruction: is there a hook among these options? Forward, [Tracker.Fate] says what becomes
// of a client that was made without a guard: does it get one before it is used?
//
// A hook whose source is out of sight is assumed to be guarded. That is safe, and is what makes
// each cause a single finding, because an unguarded hook is reported in the package that makes it.
// A configuration or list of options whose source is out of sight is not, since nothing reports it
// there. Functions of other packages are known by their [Summary].
package flow
