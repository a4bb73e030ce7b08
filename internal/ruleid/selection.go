package ruleid

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Selection is the set of rules that a user has switched on. In the zero
// value every rule is on.
type Selection struct {
	only, off []string
}

// Enable switches off every rule but those in the comma-separated list and in
// earlier calls. On an error the selection stays as it was.
func (s *Selection) Enable(list string) error { return appendIDs(&s.only, list) }

// Disable switches off the rules in the comma-separated list, even those that
// Enable names. On an error the selection stays as it was.
func (s *Selection) Disable(list string) error { return appendIDs(&s.off, list) }

// On reports whether the rule is switched on.
func (s *Selection) On(id string) bool {
	return !slices.Contains(s.off, id) && (len(s.only) == 0 || slices.Contains(s.only, id))
}

// Validate returns an error that lists the known ids unless id is one of them.
func Validate(id string) error {
	if Known(id) {
		return nil
	}
	return fmt.Errorf("unknown rule %q; the rules are %s", id, strings.Join(All(), ", "))
}

// appendIDs takes an empty list as no change, so that a script can pass a
// variable that is not set.
func appendIDs(to *[]string, list string) error {
	ids := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for _, id := range ids {
		if err := Validate(id); err != nil {
			return err
		}
	}
	*to = append(slices.Clip(*to), ids...)
	return nil
}
