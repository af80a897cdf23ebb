package setup

import (
	"fmt"
	"os"
	"slices"
)

// Remove undoes Install. It needs no service.
func Remove(project bool) (o Outcome, err error) {
	p, err := here()
	if err != nil {
		return o, err
	}
	s, err := p.scope(project)
	if err != nil {
		return o, err
	}
	addresses := addressesIn(s.entries(entry.isCapsvc))
	edits := s.dropAll(entry.isCapsvc)
	if err := s.save(s.target()); err != nil {
		return o, fmt.Errorf("%w. Make the file writable, or take the entry out yourself", err)
	}
	o.Changes = edits
	if s.folder.isOurs() {
		if err := os.RemoveAll(string(s.folder)); err != nil {
			return o, err
		}
		o.changed("Deleted %s.", s.short(string(s.folder)))
	}

	others := slices.DeleteFunc(s.entriesElsewhere(), func(e entry) bool { return !e.isCapsvc() })
	for _, e := range others {
		o.Notes = append(o.Notes, fmt.Sprintf("%s still has an entry.", s.short(e.config.path)))
	}
	for _, address := range addresses {
		if slices.Contains(addressesIn(others), address) {
			continue
		}
		if forgotten, err := s.saveToken(address, ""); err != nil {
			return o, err
		} else if forgotten {
			o.changed("Deleted the saved token for %s.", address)
		}
	}
	return o, nil
}

func addressesIn(entries []entry) (addresses []string) {
	for _, e := range entries {
		options, _ := e.readOptions()
		addresses = append(addresses, baseURL(options.given("url")))
	}
	return addresses
}
