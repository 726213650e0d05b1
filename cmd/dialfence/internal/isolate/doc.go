// Package isolate starts a command in new user and network namespaces, where the
// only way out is a listener that the calling process serves.
//
// A Go process cannot enter a user namespace, because it has threads. So the
// program starts a copy of itself in the new namespaces. Before that copy reaches
// main, it brings up loopback, opens the listener, passes it to its parent over a
// Unix socket, and replaces itself with the command. A socket stays in the
// namespace where it was made, so the parent accepts connections from inside
// while its own connections are made outside. A second copy stays inside, and
// makes the parent's connections to the command's own servers.
package isolate
