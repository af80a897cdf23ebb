package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"reflect"
	"strings"

	"github.com/labstack/echo/v4"

	"capsvc/wire"
)

const maxBody = 64 << 10

// readBody decodes JSON whatever the Content-Type, so that plain curl -d works.
func readBody(c echo.Context, into any) error {
	body, err := io.ReadAll(http.MaxBytesReader(c.Response().Writer, c.Request().Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return wire.Errorf(wire.TooLarge, "the body is over %d KiB; send only the documented fields", maxBody>>10)
	} else if err != nil {
		return wire.Errorf(wire.BadRequest, "the body did not arrive whole; send it again")
	}
	return decode(body, into)
}

func decode(body []byte, into any) error {
	body = bytes.TrimPrefix(body, []byte(byteOrderMark))
	err := decodeStrictly(body, into)
	if errors.As(err, new(*json.UnmarshalTypeError)) {
		err = decodeStrictly(withWholeNumbers(body), into)
	}
	if err == nil || errors.Is(err, errTrailingText) {
		return err
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return wire.Errorf(wire.BadRequest, "%q must be %s", strings.TrimPrefix(wrong.Field, "Ticket."), kindNames[wrong.Type.Kind()])
	}
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return wire.Errorf(wire.BadRequest, "there is no field %s; the fields are %s", name, fieldNames(into))
	}
	problem := ""
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		problem = " (" + syntax.Error() + ")"
	}
	return wire.Errorf(wire.BadRequest, "the body must be a JSON object%s; its fields are %s", problem, fieldNames(into))
}

var errTrailingText = wire.Errorf(wire.BadRequest, "the body must be one JSON object, with nothing after it")

func decodeStrictly(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		return errTrailingText
	}
	return nil
}

// withWholeNumbers spells an object's numbers as Go's integers are read. Many languages
// write 10000.0 or 1e4 for a whole number, and a third of a lease need not be one at all.
func withWholeNumbers(body []byte) []byte {
	var fields map[string]any
	if json.Unmarshal(body, &fields) != nil {
		return body
	}
	for name, value := range fields {
		if ms, isNumber := value.(float64); isNumber && strings.HasSuffix(name, "_ms") {
			const longest = 1e15
			fields[name] = math.Round(max(-longest, min(ms, longest)))
		}
	}
	respelled, _ := json.Marshal(fields) // it writes a whole float with no point
	return respelled
}

// Windows editors and shells put this before UTF-8 text.
const byteOrderMark = "\ufeff"

var kindNames = map[reflect.Kind]string{
	reflect.String: "a string, in double quotes",
	reflect.Int:    "a whole number",
	reflect.Int64:  "a whole number",
	reflect.Bool:   "true or false",
	reflect.Map:    `an object such as {"glm-5":1}`,
}

func fieldNames(body any) string {
	return strings.Join(wire.FieldNames(reflect.TypeOf(body).Elem()), ", ")
}
