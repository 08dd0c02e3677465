TOOL := go tool -modfile=tools/go.mod
LINT := go tool -modfile=tools/lint/go.mod golangci-lint

.PHONY: build demo test lint generate check-generated

build: ## bin/fairlead
	go build -o bin/fairlead ./cmd/fairlead

demo: build ## a hub and two clusters on this machine; ARGS=--exit stops after the walk
	bin/fairlead demo $(ARGS)

test: ## one package at a time, since each starts control planes
	go test -p 1 -timeout 20m ./...

lint:
	$(LINT) run
	go vet ./...

generate: ## CRDs, deep copies and REST code
	$(TOOL) controller-gen object paths=./api/v1alpha1/...
	$(TOOL) controller-gen crd paths=./api/v1alpha1/... output:crd:dir=api/crds
	$(TOOL) oapi-codegen -config internal/restapi/oapi-codegen.yaml api/openapi.yaml
