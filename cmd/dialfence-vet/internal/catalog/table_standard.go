package catalog

var standard = []entry{
	{"net", "Dial DialTimeout DialTCP DialUDP DialIP Dialer{}", Client{Fix: "use dialer.DialContext"}},
	{"crypto/tls", "Dial DialWithDialer Dialer{}", Client{Fix: "use dialer.TLSDialFunc"}},
	{"net/http", "Get Head Post PostForm", Client{Fix: "call the method of dialer.Client(nil)"}},
	{"net/http", "DefaultClient", Client{Place: OnValue, Fix: "use dialer.Client(nil)"}},
	{"net/http", "DefaultTransport", Client{Place: OnValue, Fix: "use dialer.Transport(nil)"}},
	{"net/http", "Client{}", Client{Place: OnValue, Fix: "use dialer.Client, or set Transport to dialer.Transport(base) on every path"}},
	{"net/http", "Transport{}", Client{Place: OnValue, Fix: "pass it through dialer.Transport"}},
	{"net/http/httputil", "NewSingleHostReverseProxy ReverseProxy{}", Client{Place: OnValue, Fix: "set Transport to dialer.Transport(nil)"}},
	{"net/smtp", "Dial SendMail", Client{Fix: "connect with dialer.DialContext and pass the connection to smtp.NewClient"}},
	{"net/rpc net/rpc/jsonrpc", "Dial*", Client{Fix: "connect with dialer.DialContext and pass the connection to NewClient"}},
	{"net/textproto", "Dial", Client{Fix: "connect with dialer.DialContext and pass the connection to textproto.NewConn"}},
	{"log/syslog", "Dial", Client{Fix: "connect with dialer.DialContext and write to the connection"}},
	{"database/sql", "Open", Client{Kind: SQL, Fix: "give dialer.DialContext to the driver's connector and use sql.OpenDB"}},
	{"os/exec", "Command CommandContext", Client{Kind: Subprocess, Place: OnValue, Fix: "call egressproxy.Attach on the command before it starts"}},
}
