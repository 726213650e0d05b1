// Package ommcache fetches orbital elements from URLs that tenants choose, and
// shares each answer among the resources that name the same URL.
//
// [Cache.Get] never waits for a source. It returns what is known, and starts a
// fetch in the background if one is due. These rules apply:
//
//   - A request is made with the Dialer's scope for the namespace that asked.
//   - An HTTP answer is shared, and its URL is not requested again for two hours.
//     A redirect is an answer too, and its target is cached as a URL of its own.
//   - A namespace gets a cached answer only if its scope permits, now, the name
//     and the address that the answer came from. This is checked at every hop.
//   - A refusal or a connection failure belongs to the namespace that met it.
//   - Each host has limits on requests, errors and bytes, of which one namespace
//     may use only a share. See limits.go.
//   - A [Problem] reveals how a server behaved only if it is listed or public.
//
// The state is saved in a [Store], so that all of this holds across restarts.
package ommcache
