// Package egressconfig turns command-line flags and policy files into a running
// netutil.Dialer that reloads its policy.
//
//	var config egressconfig.Config
//	config.BindFlags(flag.CommandLine, "egress")
//	flag.Parse()
//
//	egress, err := config.New(nil)
//	...
//	err = mgr.Add(egress) // or: go egress.Start(ctx)
//	...
//	resp, err := egress.Client(obj.Namespace).Do(req)
//
// With no flag given, the zero [Config] refuses every destination.
//
// An [Egress] is a controller-runtime Runnable, although this package does not
// import controller-runtime. It reloads on every replica, so a standby that
// becomes the leader already has the current policy.
package egressconfig
