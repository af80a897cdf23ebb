package wire

import (
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// A Rate is how many grants a pool makes in a second, a minute or an hour. Cleaned, it is
// a number and one of /s, /m and /h, or else NoRate.
type Rate string

// NoRate lets a pool grant as fast as it can, whatever the flags say.
const NoRate Rate = "none"

var (
	ratePattern = regexp.MustCompile(`^([0-9.]+) ?(?:r|reqs?|requests?)? ?(?:/|p|per|an?) ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?)$`)
	rateUnits   = map[string]string{"s": "a second", "m": "a minute", "h": "an hour"}
)

// Clean reads a rate as people type it: 60/m, 60/min, 60 per minute, 60 RPM, 0.5/s.
// Its error continues a sentence that begins with the setting's name.
func (r Rate) Clean() (Rate, error) {
	text := strings.ToLower(strings.Join(strings.Fields(string(r)), " "))
	if text == string(NoRate) || text == "off" {
		return NoRate, nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return "", errors.New("needs a unit: " + text + "/s, " + text + "/m or " + text + "/h")
	}
	parts := ratePattern.FindStringSubmatch(text)
	if parts == nil {
		return "", errors.New(`must be such as 60/m, 5/s or 1000/h, with no separator in the number, or "none"`)
	}
	count, err := strconv.ParseFloat(parts[1], 64)
	if err != nil || count < 0.01 || count > 1e6 {
		return "", errors.New("must have a number from 0.01 to 1000000; to grant nothing, pause the pool")
	}
	return Rate(strconv.FormatFloat(count, 'f', -1, 64) + "/" + parts[2][:1]), nil
}

// InWords says a cleaned rate as "60 a minute".
func (r Rate) InWords() string {
	count, unit, _ := strings.Cut(string(r), "/")
	return count + " " + rateUnits[unit]
}

// UnmarshalJSON also takes a bare number, so that Clean can ask for its unit.
func (r *Rate) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, &number) == nil {
		*r = Rate(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(r))
}
