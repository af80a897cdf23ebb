package main

import (
	"errors"
	"strconv"
	"strings"

	"capsvc/wire"
)

// A poolSetting is a flag that gives one of a pool's settings.
type poolSetting struct {
	flag, usage string
	// takes says what a value must be. The gate checks it further.
	takes string
	// read puts a value into the settings. toDefault sends the setting back to the service's flag.
	read func(into *wire.Settings, value string) error
}

var poolSettings = []poolSetting{
	{"cap", "let the pool hold `N` slots", takesCap,
		func(s *wire.Settings, value string) error { return readSetting(&s.Cap, value, readCap) }},
	{"order", "serve waiters in this `ORDER`: fifo, or fair to take users in rotation", "fifo or fair",
		func(s *wire.Settings, value string) error { return readSetting(&s.Order, value, readWord) }},
	{"per", "hold a slot for this `UNIT`: subagent, or request to keep a hosted provider full", "subagent or request",
		func(s *wire.Settings, value string) error { return readSetting(&s.Per, value, readWord) }},
	{"user-cap", "let a user hold `N` slots in the pool, if the ticket does not say", "a whole number from 1 up",
		func(s *wire.Settings, value string) error { return readSetting(&s.UserCap, value, readCap) }},
	{"rate", "space grants evenly at this `RATE`, such as 60/m, 5/s or 1000/h, or none", "a rate such as 60/m",
		func(s *wire.Settings, value string) error { return readSetting(&s.Rate, value, readWord) }},
	{"adapt", "learn the provider's limit from its refusals: `on|off` (default on)", "on or off",
		func(s *wire.Settings, value string) error { return readSetting(&s.Adapt, value, readSwitch) }},
}

const (
	toDefault = "default"
	takesCap  = "a whole number from 1 up (to grant nothing, use capsvc pause)"
)

func readSetting[T any](into *wire.Setting[T], text string, read func(string) (T, error)) error {
	if text = strings.TrimSpace(text); strings.EqualFold(text, toDefault) {
		*into = wire.Setting[T]{Given: true}
		return nil
	}
	value, err := read(text)
	*into = wire.To(value)
	return err
}

func readWord[T ~string](text string) (T, error) { return T(text), nil }

func readSwitch(text string) (bool, error) {
	switch text = strings.ToLower(text); text {
	case "on", "yes":
		return true, nil
	case "off", "no":
		return false, nil
	}
	return strconv.ParseBool(text)
}

func readCap(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err == nil && n < 1 {
		err = errors.New("it is below 1")
	}
	return n, err
}

// withModelCap adds a model's cap to the settings.
func withModelCap(s wire.Settings, model string, limit *int) wire.Settings {
	if s.Models.Value == nil {
		s.Models = wire.To(wire.ModelCaps{})
	}
	(*s.Models.Value)[model] = limit
	return s
}
