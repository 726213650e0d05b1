package ommcache

// A Problem is why a URL gave no elements, in as much detail as a tenant may learn.
// The values are saved in the Store, and are fit for a metric label.
type Problem string

// The problems.
const (
	NotAllowed  Problem = "NotAllowed"  // the policy refuses the URL or a redirect
	Unreachable Problem = "Unreachable" // a listed or public server gave no answer
	Failed      Problem = "Failed"      // any failure of which a tenant may learn no more

	ErrorStatus Problem = "ErrorStatus" // a status that is neither 200 nor a redirect
	BadRedirect Problem = "BadRedirect" // malformed, from https to http, or one too many
	Incomplete  Problem = "Incomplete"  // the body stalled or was cut off
	TooLarge    Problem = "TooLarge"
	NotOMM      Problem = "NotOMM"
	NoData      Problem = "NoData" // the source says that it has no such object

	RateLimited      Problem = "RateLimited"
	CacheFull        Problem = "CacheFull"
	StoreUnavailable Problem = "StoreUnavailable"
)

// A problemError is an error for the admin's log, with the Problem that it causes.
type problemError struct {
	problem Problem
	error
}
