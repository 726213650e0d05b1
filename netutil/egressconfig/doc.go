// Package egressconfig turns command-line flags and policy files into guarded
// clients, whose policy reloads.
//
//	var config egressconfig.Config
//	config.BindFlags(flag.CommandLine, "egress")
//	flag.Parse()
//
//	egress, err := config.New(nil)
//	...
//	err = mgr.Add(egress) // or: go egress.Start(ctx)
//	...
//	client, err := egress.ClientFor(egressconfig.Resource{Scope: obj.Namespace})
//
// With no flag given, the zero [Config] refuses every destination. An operator
// that already has users presets the mode [Off], and changes nothing for them
// until they give it a policy.
//
// An [Egress] is a controller-runtime Runnable, although this package does not
// import controller-runtime. It reloads on every replica, so a standby that
// becomes the leader already has the current policy.
package egressconfig
