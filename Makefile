GOLANGCI_LINT = go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

# More flags for go test, such as -short to leave out the boots.
TESTFLAGS =

.PHONY: build test test-deps lint

build:
	CGO_ENABLED=0 go build -trimpath -o bin/vmtopo ./cmd/vmtopo

test:
	scripts/test.sh -timeout 60m $(TESTFLAGS) ./...

test-deps:
	scripts/test-deps.sh

lint:
	go vet ./...
	$(GOLANGCI_LINT) run ./...
