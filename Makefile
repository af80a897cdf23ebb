.PHONY: build test test-quick quick-binary quick-plugin lint bench bench-team bench-scale bench-plugin bench-proxy bench-dashboard release

build:
	go build -o bin/capsvc ./cmd/capsvc

test: build test/node_modules
	scripts/with-redis.sh scripts/test.sh

# The rules, the API, the Go client and the plugin, with only Go, Node and Redis. It leaves out the
# long random tests, and test/cli, faults, e2e, dashboard, deploy and bench. The unit tests go alone:
# they fill every core, which would lapse the others' short leases. Those mostly wait, side by side.
test-quick: build
	scripts/with-redis.sh go test -short -parallel 8 -skip '^TestRandom' ./...
	scripts/with-redis.sh $(MAKE) -j2 quick-binary quick-plugin

quick-binary:
	cd test && go test -short -count=1 ./api ./service

quick-plugin:
	node --test --test-concurrency=4 --test-reporter=dot test/plugin/*.test.js

lint: node_modules
	@unformatted=$$(git ls-files '*.go' | xargs gofmt -l); test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	golangci-lint run
	cd test && golangci-lint run
	npx eslint .
	npx tsc -p plugin
	npx tsc -p test/dashboard

bench: build test/node_modules
	cd test && go build -o ../bin/bench-contenders ./bench/contenders
	scripts/with-redis.sh node test/bench/peers.js $(ONLY)

bench-team: build test/node_modules
	scripts/with-redis.sh node test/bench/team.js $(ONLY)

bench-scale: build test/node_modules
	scripts/with-redis.sh node test/bench/scale.js $(ONLY)

bench-plugin: build test/node_modules
	scripts/with-redis.sh node test/bench/plugin.js

bench-proxy: build test/node_modules
	scripts/with-redis.sh node test/bench/proxy.js $(ONLY)

bench-dashboard: build test/node_modules
	scripts/with-redis.sh node test/bench/dashboard.js $(ONLY)

release:
	scripts/release.sh

node_modules: package-lock.json
	npm ci
	touch $@

# Not `npm ci`: that refuses a lock file that lacks one of opencode's optional platform builds.
test/node_modules: test/package-lock.json
	cd test && npm install --no-save
	touch $@
