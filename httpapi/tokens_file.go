package httpapi

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"capsvc/redisgate"
)

const minTokenLength = 16

// The roles that may follow a name in the tokens file.
const (
	adminRole = "admin"
	batchRole = "batch"
)

// NewTokenLine makes a token, and returns its line for the tokens file. It refuses a name
// that the file would refuse, or would read as something else.
func NewTokenLine(name string, admin, batch bool) (string, error) {
	words := wordsOf(rand.Text() + " " + name)
	if len(words) != 2 || len(strings.Fields(name)) != 1 {
		return "", errors.New("give one NAME, with no spaces and no leading #: capsvc token NAME [--admin] [--batch]")
	}
	if looksRandom(words[1]) {
		return "", errors.New("that NAME looks like a token; give the user's name, and capsvc makes the token")
	}
	if admin {
		words = append(words, adminRole)
	}
	if batch {
		words = append(words, batchRole)
	}
	if _, err := parseLine(words); err != nil {
		return "", err
	}
	return strings.Join(words, " "), nil
}

// parseTokens reads lines of TOKEN NAME [admin] [batch]. Its errors quote no word of the
// file, since any of them may be a token in the wrong place.
func parseTokens(text string) ([]credential, error) {
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("it looks like UTF-16; save it as UTF-8")
	}
	var credentials []credential
	lineOf := map[string]int{}
	text = strings.NewReplacer(byteOrderMark, "", "\r\n", "\n", "\r", "\n").Replace(text)
	for i, line := range strings.Split(text, "\n") {
		words := wordsOf(line)
		if len(words) == 0 {
			continue
		}
		who, err := parseLine(words)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		token := words[0]
		if first, twice := lineOf[token]; twice {
			return nil, fmt.Errorf("lines %d and %d have the same token; give each its own", first, i+1)
		}
		lineOf[token] = i + 1
		credentials = append(credentials, credential{sha256.Sum256([]byte(token)), who})
	}
	return credentials, nil
}

// wordsOf leaves out a comment, which begins at a word that starts with #.
func wordsOf(line string) []string {
	words := strings.Fields(line)
	if comment := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); comment >= 0 {
		return words[:comment]
	}
	return words
}

var errLineForm = errors.New("it must be TOKEN NAME [admin] [batch], with no space in the name")

func parseLine(words []string) (who identity, err error) {
	if len(words) < 2 {
		return who, errLineForm
	}
	if err := checkForSlips(words[0], words[1]); err != nil {
		return who, err
	}
	for _, role := range words[2:] {
		switch strings.ToLower(role) {
		case adminRole:
			who.admin = true
		case batchRole:
			who.batch = true
		default:
			return who, errLineForm
		}
	}
	who.user, err = redisgate.CleanUser(words[1])
	return who, err
}

var (
	// Such as another language's comment, or a rule of dashes before a heading.
	decoration = regexp.MustCompile(`^(//|;|[^\pL\pN]*$)`)
	// What `capsvc token` prints, hex, and a UUID.
	generated = regexp.MustCompile(`[A-Z2-7]{26}|[[:xdigit:]]{16}|([[:xdigit:]]{4}-){4}[[:xdigit:]]{12}`)
	base64Run = regexp.MustCompile(`[\w+/]{16,}`)
	// Two neighbours that are common in base64 and rare in a name.
	oddPair = regexp.MustCompile(`[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]`)
)

// checkForSlips refuses a line whose first two words may not be a token and a name.
//
// Read as it stands, the swapped line "dev-1 SECRET" would let in anyone who sends "dev-1".
// And appending "SECRET2 admin" to a file with no final newline gives "SECRET1 dev-1SECRET2 admin",
// which would make dev-1 an admin.
func checkForSlips(token, name string) error {
	const remedy = "; `capsvc token NAME` prints a good line"
	// Where the name could be the token, or a role after a forgotten token, length proves nothing.
	doubtful := utf8.RuneCountInString(name) >= minTokenLength || strings.EqualFold(name, adminRole) || strings.EqualFold(name, batchRole)
	switch {
	case decoration.MatchString(token):
		return errors.New("a comment must start with #")
	case looksRandom(name):
		return errors.New("the name looks like a token; put the token first, and each TOKEN NAME on a line of its own")
	case utf8.RuneCountInString(token) < minTokenLength:
		return fmt.Errorf("the token, which comes first, must have at least %d characters%s", minTokenLength, remedy)
	case doubtful && !looksRandom(token):
		return errors.New("the first word could be a name, and must be a random token" + remedy)
	}
	return nil
}

// looksRandom says whether the word holds what a generator of secrets prints.
func looksRandom(word string) bool {
	scrambled := func(text string) bool { return len(oddPair.FindAllString(text, -1)) >= 5 }
	return generated.MatchString(word) || slices.ContainsFunc(base64Run.FindAllString(word, -1), scrambled)
}
