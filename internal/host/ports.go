package host

import "maps"

// defaultPorts has the port that clients use for a URL that names none. A scheme
// is left out if its clients disagree (grpc, tls), or if its host is not the
// machine that they connect to (s3, mongodb+srv).
var defaultPorts = map[string]uint16{
	"amqp":       5672,
	"amqps":      5671,
	"ftp":        21,
	"git":        9418,
	"git+ssh":    22,
	"http":       80,
	"https":      443,
	"kafka":      9092,
	"ldap":       389,
	"ldaps":      636,
	"mongodb":    27017,
	"mqtt":       1883,
	"mqtts":      8883,
	"mysql":      3306,
	"nats":       4222,
	"oci":        443,
	"postgres":   5432,
	"postgresql": 5432,
	"redis":      6379,
	"rediss":     6379,
	"sftp":       22,
	"smtp":       25,
	"smtps":      465,
	"socks5":     1080,
	"socks5h":    1080,
	"ssh":        22,
	"ws":         80,
	"wss":        443,
}

// DefaultPort returns the default port of a lower-case URL scheme, or 0 if none is known.
func DefaultPort(scheme string) uint16 { return defaultPorts[scheme] }

// DefaultPorts returns a copy of the table behind [DefaultPort].
func DefaultPorts() map[string]uint16 { return maps.Clone(defaultPorts) }
