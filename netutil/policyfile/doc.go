// Package policyfile reads a netutil.Policy from a YAML or JSON file, and
// follows the file as it changes.
//
//	posture: AllowlistOnly
//	allow:
//	  - gnb.ran.svc:8001
//	  - "*.lab.example.com"
//	deny: 10.96.0.1
//	scopes:
//	  team-a: [gnb.team-a.svc:8001]
//
// Call [Load] at start-up, where a bad file should stop the program, and then
// run [Follow] with the Dialer's SetPolicy.
package policyfile
