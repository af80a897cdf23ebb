package wire

// ClientHeader carries PROGRAM/VERSION on the calls of capsvc's own clients.
const ClientHeader = "X-Capsvc-Client"

// The programs that a Client can be.
const (
	Opencode     = "opencode"
	Proxy        = "proxy"
	Run          = "run"
	OtherProgram = "other" // it sent no ClientHeader, as curl and the 0.1.0 plugin do not
)

// Clients says who was heard from in the last day.
type Clients struct {
	// Clients starts with the one heard from last.
	Clients []Client `json:"clients"`
	// Unseen are the users of the tokens file who are not among them.
	Unseen []string `json:"unseen"`
}

// A Client is one version of one program, as one user runs it.
type Client struct {
	User    string `json:"user"`
	Program string `json:"program"`
	Version string `json:"version"`
	AgoMS   int64  `json:"ago_ms"`
}
