on: [push, pull_request]
jobs:
  kernels:
    runs-on: ubuntu-latest
    permissions: {contents: read, security-events: write}
    steps:
      - uses: actions/checkout@v4
        with: {submodules: true}
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/wavetank
            ~/.triton/cache
          key: kernels-${{ github.sha }}
          restore-keys: kernels-
      - run: pip install './third_party/wavetank[triton]' pytest torch  # your own copy: it is not on PyPI
      - run: pytest --ignore=third_party --wavetank-every-test --wavetank-sarif=findings.sarif
      - uses: github/codeql-action/upload-sarif@v4
        if: always()
        with: {sarif_file: findings.sarif}
