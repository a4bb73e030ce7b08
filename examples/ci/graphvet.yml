# Copy to .github/workflows/graphvet.yml. It needs graphvet as a tool in go.mod,
# and no GPU or CUDA. With a graphvet-baseline.json, only new findings count.
name: graphvet

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  actions: read # for the upload, in a private repository
  security-events: write # for code scanning

jobs:
  graphvet:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
          persist-credentials: false

      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod

      - name: Check, and annotate the pull request
        run: |
          if [ -f graphvet-baseline.json ]; then set -- -baseline graphvet-baseline.json; fi
          go tool graphvet -format github "$@" ./...

      # Delete the rest if the repository has no code scanning.
      - name: Write SARIF
        id: sarif
        if: ${{ !cancelled() }}
        run: |
          # Findings (3) and code left out (4) have failed the step above already.
          go tool graphvet -format sarif ./... > graphvet.sarif || case $? in 3 | 4) ;; *) exit 1 ;; esac

      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && steps.sarif.outcome == 'success' }}
        with:
          sarif_file: graphvet.sarif
          category: graphvet
