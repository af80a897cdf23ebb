package api

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"capsvc/test/harness"
)

// A reference is the document that a service serves, and the answers checked against it so far.
type reference struct {
	*openapi3.T
	t    *testing.T
	url  string
	seen map[string]bool
}

func load(t *testing.T, service *harness.Service) *reference {
	t.Helper()
	response, err := http.Get(service.URL + "/openapi.yaml")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	doc, err := openapi3.NewLoader().LoadFromIoReader(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	if err := doc.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	// Clients must allow for new fields, but the service may send none that is undocumented.
	for _, schema := range doc.Components.Schemas {
		if len(schema.Value.Properties) > 0 {
			schema.Value.WithoutAdditionalProperties()
		}
	}
	for _, kind := range []string{"text/html", "text/event-stream", "application/gzip"} {
		openapi3filter.RegisterBodyDecoder(kind, openapi3filter.FileBodyDecoder)
	}
	return &reference{T: doc, t: t, url: service.URL, seen: map[string]bool{}}
}

// A call is a request to a documented route, which is written "METHOD /path/{parameter}".
type call struct {
	route, parameter, query, body, token, origin, etag string
}

var parameter = regexp.MustCompile(`\{(\w+)\}`)

// expect makes a call, and holds its answer to the status and to the document. Unless the
// status blames the request, that must conform too. It returns the body.
func (r *reference) expect(status int, c call) string {
	r.t.Helper()
	method, path, _ := strings.Cut(c.route, " ")
	response := r.open(c)
	defer response.Body.Close()
	var body []byte
	if response.Header.Get("Content-Type") != "text/event-stream" {
		body, _ = io.ReadAll(response.Body)
	}
	if response.StatusCode != status {
		r.t.Fatalf("%s %.80s: got %d %s, want %d", c.route, c.body, response.StatusCode, body, status)
	}

	item := r.Paths.Value(path)
	input := &openapi3filter.RequestValidationInput{
		Request: r.request(c),
		Route:   &routers.Route{Spec: r.T, Path: path, PathItem: item, Method: method, Operation: item.GetOperation(method)},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
	}
	if name := parameter.FindStringSubmatch(path); name != nil {
		input.PathParams = map[string]string{name[1]: c.parameter}
	}
	err := openapi3filter.ValidateRequest(r.t.Context(), input)
	if blamed := status == 400 || status == 413; blamed != (err != nil) {
		r.t.Errorf("%s %s %.80s: the service says %d, and the document says %v", c.route, c.query, c.body, status, err)
	}
	if input.Route.Operation.Responses.Status(status) == nil {
		r.t.Errorf("%s: %d is not documented", c.route, status)
	}
	if err := openapi3filter.ValidateResponse(r.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: status, Header: response.Header, Body: io.NopCloser(bytes.NewReader(body)),
	}); err != nil {
		r.t.Errorf("%s: %v", c.route, err)
	}
	r.seen[fmt.Sprint(c.route, " ", status)] = true
	return string(body)
}

func (r *reference) open(c call) *http.Response {
	r.t.Helper()
	response, err := http.DefaultClient.Do(r.request(c))
	if err != nil {
		r.t.Fatal(err)
	}
	return response
}

func (r *reference) request(c call) *http.Request {
	method, path, _ := strings.Cut(c.route, " ")
	url := r.url + parameter.ReplaceAllString(path, c.parameter) + c.query
	request, err := http.NewRequestWithContext(r.t.Context(), method, url, strings.NewReader(c.body))
	if err != nil {
		r.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	if c.etag != "" {
		request.Header.Set("If-None-Match", c.etag)
	}
	if c.origin != "" {
		request.Header.Set("Origin", c.origin)
	}
	return request
}

// operations are the documented ones, by route.
func (r *reference) operations() map[string]*openapi3.Operation {
	all := map[string]*openapi3.Operation{}
	for path, item := range r.Paths.Map() {
		for method, operation := range item.Operations() {
			all[method+" "+path] = operation
		}
	}
	return all
}
