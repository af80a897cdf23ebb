package setup

import (
	"net/url"
	"strings"
	"testing"
)

// The variables' effects are those seen in the runtime of opencode 1.19.5 and 2.2.5.
func TestThePluginsCallsTakeTheProxyThatOpencodesRuntimeWould(t *testing.T) {
	for _, c := range []struct{ address, environment, want string }{
		{"http://caps.example", "HTTP_PROXY=a", "HTTP_PROXY"},
		{"https://caps.example", "HTTP_PROXY=a", ""},
		{"http://caps.example", "HTTP_PROXY=a;http_proxy=b", "http_proxy"},
		{"https://caps.example", "ALL_PROXY=a;HTTP_PROXY=b", "ALL_PROXY"},
		{"https://caps.example", "ALL_PROXY=socks5://a", ""},
		{"http://localhost:7420", "HTTP_PROXY=a", ""},
		{"http://caps.example", "HTTP_PROXY=a;NO_PROXY=x example", ""},
		{"http://caps.example", "HTTP_PROXY=a;NO_PROXY=*.caps.example", ""},
		{"http://caps.example", "HTTP_PROXY=a;NO_PROXY=x,*", ""},
		{"http://caps.example", "HTTP_PROXY=a;NO_PROXY=CAPS.example:80", ""},
		{"http://caps.example", "HTTP_PROXY=a;NO_PROXY=caps.example:81,ample", "HTTP_PROXY"},
		{"http://caps.example", "HTTP_PROXY=a;NO_PROXY=caps.example;no_proxy=x", "HTTP_PROXY"},
		{"http://192.0.2.7", "HTTP_PROXY=a;NO_PROXY=192.0.2.0/24", ""},
	} {
		t.Run(c.address+" "+c.environment, func(t *testing.T) {
			for _, name := range []string{"http_proxy", "https_proxy", "all_proxy", "no_proxy"} {
				t.Setenv(name, "")
				t.Setenv(strings.ToUpper(name), "")
			}
			for setting := range strings.SplitSeq(c.environment, ";") {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
			address, _ := url.Parse(c.address)
			if got := pluginRouteTo(address).variable; got != c.want {
				t.Errorf("the proxy is that in %q, want %q", got, c.want)
			}
		})
	}
}
