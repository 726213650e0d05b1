package proxydial

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/dialfence/dialfence/internal/host"
)

// PrepareForward rewrites req, a request for target, to be sent to the proxy
// itself. The request line gets the canonical form of target, whatever the Host
// header says, so that the proxy connects to the host that was checked.
func (s *Server) PrepareForward(req *http.Request, target host.Target) {
	target.Rooted = false
	req.URL.Opaque = "//" + strings.TrimSuffix(target.String(), ":80") + "/" + relativePath(req.URL)
	if auth := s.Authorization(); auth != "" {
		req.Header.Set("Proxy-Authorization", auth)
	}
}

// relativePath returns the path that net/http would send for u, without its first slash.
func relativePath(u *url.URL) string {
	if rest, ok := strings.CutPrefix(u.Opaque, "//"); ok {
		_, path, _ := strings.Cut(rest, "/")
		return path
	}
	return strings.TrimPrefix(cmp.Or(u.Opaque, u.EscapedPath()), "/")
}

// IsRefusal reports whether the response to a forwarded request is the proxy's own
// refusal. A 403 could also come from the target, so it counts only with a header that
// marks it as the proxy's own.
func IsRefusal(resp *http.Response) bool {
	if resp.StatusCode != http.StatusForbidden {
		return resp.StatusCode == http.StatusProxyAuthRequired
	}
	h := resp.Header
	return h.Get("X-Squid-Error") != "" || h.Get("X-Smokescreen-Error") != "" || deniedInProxyStatus(h.Values("Proxy-Status"))
}

var (
	listMember  = regexp.MustCompile(`(?:"(?:\\.|[^"\\])*"|[^",])+`)
	deniedError = regexp.MustCompile(`;\s*error=(?:http_request_denied|destination_ip_prohibited)\s*(?:;|$)`)
)

// sourceFilterDetails is in the Proxy-Status of a denycode.Filter. The filter
// runs at the target, and a proxy may pass its header on without adding a member.
const sourceFilterDetails = `details="source address not permitted"`

// deniedInProxyStatus reports whether the last member of Proxy-Status, which is
// that of the proxy nearest to us (RFC 9209), denied the request.
func deniedInProxyStatus(lines []string) bool {
	members := listMember.FindAllString(strings.Join(lines, ","), -1)
	if len(members) == 0 {
		return false
	}
	last := members[len(members)-1]
	return deniedError.MatchString(last) && !strings.Contains(last, sourceFilterDetails)
}
