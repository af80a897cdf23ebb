VERSION := $(shell sed -n 's/.*"version": "\(.*\)".*/\1/p' plugin/package.json)

.PHONY: build
build:
	go build -ldflags "-X main.version=$(VERSION)" -o bin/capsvc ./cmd/capsvc
