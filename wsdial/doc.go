// Package wsdial opens WebSocket connections through a netutil.Dialer.
//
// [Exchange] sends one message and returns one reply, within one timeout.
// [Dial] returns the connection, a *websocket.Conn of github.com/coder/websocket.
//
// Both take these steps in order, and stop at the first that fails: check the
// URL against the policy, get the credentials, resolve once and check each
// address, connect, do the handshake. No redirect is followed.
//
// Every error matches one of these with errors.Is or errors.As:
//
//	netutil.ErrInvalidTarget  the URL is malformed, or not ws or wss
//	netutil.ErrDenied         the policy refuses the destination
//	ErrInvalidHeader          Options.Header or Options.Subprotocols is malformed
//	ErrCredentials            the credentials are missing or unusable
//	ErrUnreachable            lookup, connection, TLS or timeout; or a *StatusError (5xx, 408, 429)
//	*HandshakeError           any other response that is not an upgrade
//	ErrMessageTooLarge        ErrRequestTooLarge or ErrReplyTooLarge
//	ErrUnanswered             the request may have arrived, and no reply did
//
// The text of an error is for admins. Show tenants denycode.Describe instead, or
// give the Dialer netutil.Options.RedactErrors, which applies here too.
package wsdial
