// Package policyfile reads a netutil.Policy from a YAML or JSON file, and
// follows the file as it changes.
//
//	posture: AllowlistOnly
//	cluster: {domain: cluster.local}
//	allow:
//	  - gnb.ran.svc:8001
//	  - "*.lab.example.com"
//	deny: 10.20.0.9
//	scopes:
//	  team-a: [gnb.team-a.svc:8001]
//	tests:
//	  - allow: gnb.ran.svc:8001
//	  - {deny: gnb.ran.svc:8001, address: 169.254.169.254}
//	  - {deny: gnb.team-a.svc:8001, scope: team-b}
//
// The keys are those of [netutil.Policy.MarshalJSON], and "tests". Each test has
// a target, as host:port or a URL, under allow or deny. With address, the name
// is checked as if it had resolved to that; without, as Policy.Check does. Tests
// do no I/O, and a file whose tests fail does not load.
//
// Call [Load] at start-up, where a bad file should stop the program, and then
// run [Follow] with the Dialer's SetPolicy.
package policyfile
